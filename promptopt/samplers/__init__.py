"""Which combination of options to try next."""
