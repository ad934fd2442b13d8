"""What tells which of two answers is better. A module here that has `SCORER` is one of them."""
