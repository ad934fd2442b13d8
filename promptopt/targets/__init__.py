"""What answers a row: a chat model, or the user's own code."""
