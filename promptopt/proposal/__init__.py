"""What to try next: the sampler and the variant writer."""
