"""The search over the writer's edits."""
