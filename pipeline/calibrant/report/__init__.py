"""Presents an `Evaluation` as tables, figures and an HTML report. Nothing here imports torch."""
