"""Reads scikit-learn's 1,797 handwritten digits of 8×8 pixels, which need no download."""

from importlib.metadata import distribution

import numpy as np

from calibrant.data.splits import stratified_order
from calibrant.io.storage.samples import Samples

# The set has no official split. This one is fixed, whatever a study's settings.
TEST_SIZE = 900
LEVELS = 16


def read_digits(split: str) -> Samples:
    # The file that `load_digits` reads. Importing scikit-learn takes longer than a run trains for.
    file = distribution("scikit-learn").locate_file("sklearn/datasets/data/digits.csv.gz")
    table = np.loadtxt(str(file), delimiter=",")
    images = np.round(table[:, :-1] * (255 / LEVELS)).astype(np.uint8).reshape(-1, 8, 8, 1)
    labels = table[:, -1].astype(np.int64)
    order = stratified_order(labels, seed=0)
    rows = order[:TEST_SIZE] if split == "test" else order[TEST_SIZE:]
    return Samples(images, labels, tuple("0123456789")).take(np.sort(rows))
