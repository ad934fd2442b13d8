"""One prompt against the baseline."""
