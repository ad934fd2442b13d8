"""Prompts in the user's own files: reading them, and writing a winner back."""
