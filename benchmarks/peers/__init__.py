"""Other optimisers, given the same options, rows, judge and count of calls."""
