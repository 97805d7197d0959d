"""Reads data, and cuts it into the sets that a study uses. Nothing here imports torch."""
