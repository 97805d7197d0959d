"""Turns saved predictions into results: calibration, selection, metrics and the verdict.

`study_rows.py` is the place to start, and `results.py` has the records that come out. Nothing here
imports torch.
"""
