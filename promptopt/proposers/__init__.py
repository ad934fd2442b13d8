"""Where new options come from."""
