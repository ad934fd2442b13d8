"""The one model client and what stands behind it."""
