"""Typed settings, run names and plans. Nothing here imports torch."""
