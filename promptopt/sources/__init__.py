"""Reading a prompt and its settings from the files that hold them, and writing them back."""
