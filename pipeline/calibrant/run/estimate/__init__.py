"""`calibrant run --estimate`: what the stale models would cost on this machine. It trains nothing.

`sets.py` finds the sizes of the data, `timing.py` times a few real steps of each distinct model,
and `totals.py` adds those up.
"""
