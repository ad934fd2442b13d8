"""Gates, the pairwise judge and its probes."""
