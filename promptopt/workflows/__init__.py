"""One module a command: the only code that moves data between stages."""
