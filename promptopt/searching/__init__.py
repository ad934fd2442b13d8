"""The parts of one search."""
