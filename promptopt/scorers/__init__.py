"""What tells which of two answers is better."""
