"""What a run may spend, and how that is shared between its stages."""
