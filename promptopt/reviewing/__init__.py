"""Blind labelling: the pairs, the labels, what they decide, and the page."""
