"""`calibrant export MODEL DIR --certify-on PATH`: certifies an export again, with no study at hand.

`new_data.py` reads and predicts the labelled data, and `old_promises.py` says how the export fares
on it. `refitting.py` sets a part aside for the calibrator, and `writing.py` certifies on the rest.
"""
