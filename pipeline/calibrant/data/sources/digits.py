"""scikit-learn's 1,797 handwritten digits, of 8×8 pixels."""

import numpy as np

from calibrant.data.splits import stratified_order
from calibrant.storage.samples import Samples

# The set has no official split. This one is fixed, whatever a study's settings.
TEST_SIZE = 900
LEVELS = 16


def read_digits(split: str) -> Samples:
    from sklearn.datasets import load_digits

    digits = load_digits()
    images = np.round(digits.images * (255 / LEVELS)).astype(np.uint8)[..., None]
    labels = digits.target.astype(np.int64)
    order = stratified_order(labels, seed=0)
    rows = order[:TEST_SIZE] if split == "test" else order[TEST_SIZE:]
    return Samples(images, labels, tuple(map(str, digits.target_names))).take(np.sort(rows))
