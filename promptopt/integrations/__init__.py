"""promptopt inside other frameworks."""
