"""A real task: every prompt of a small space on every row, recorded from the local models."""
