"""From held-out pairs to a decision."""
