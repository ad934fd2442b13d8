"""Versioned records of calls, spend and runs."""
