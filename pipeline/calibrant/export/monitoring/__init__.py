"""`calibrant monitor`: whether an export still keeps its promises, judged from its log.

`log.py` streams the log as `Rows`. `promises.py`, `drift.py`, `frequencies.py` and `course.py` each
take those rows in and keep a fixed amount of memory, and `judging.py` joins what they find.
"""
