"""Validated input: the search space, its data and its anchors."""
