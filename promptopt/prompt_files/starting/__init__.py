"""The steps of `init`: the baseline from a prompt and its inputs, and the space as a file."""
