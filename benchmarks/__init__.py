"""Measurements of promptopt. Nothing here is installed with it."""
