"""The DSPy optimiser and metric."""
