"""Metrics, in NumPy and float64. Nothing here imports torch."""
