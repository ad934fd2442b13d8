"""The writer against other optimisers, on simulated tasks whose gain must be written."""
