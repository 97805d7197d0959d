"""The evaluation as pictures: one figure a file."""
