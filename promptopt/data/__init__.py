"""Rows and anchors, from the files that people have."""
