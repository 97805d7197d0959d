"""Measures how far samples lie from the training set, in the space of a model's features.

A random part of each set is enough, which keeps the cost the same for any size of data.
"""

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

MOST_TRAINING_SAMPLES = 5000
MOST_MEASURED = 2000


def training_rows(count: int) -> NDArray[np.intp]:
    """The rows of the training set to compare with. They are the same for every model."""
    return np.sort(np.random.RandomState(0).permutation(count)[:MOST_TRAINING_SAMPLES])


def distances(train: NDArray[np.float32], features: NDArray[np.float32]) -> NDArray[np.float32]:
    """The cosine distance to the nearest row of `train`, for at most MOST_MEASURED random rows."""
    rows = np.random.RandomState(0).permutation(len(features))[:MOST_MEASURED]
    # The features are centred, or float32 would round away the gaps between near neighbours.
    centre = train.mean(axis=0)
    # On one thread: NumPy's would go on spinning, and halve the speed of the next predictions.
    with threadpool_limits(1, user_api="blas"):
        cosines = _units(features[rows] - centre) @ _units(train - centre).T
    return np.asarray(1 - cosines.max(axis=1))


def _units(features: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-20))
