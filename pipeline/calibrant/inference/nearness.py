"""How far samples lie from the training set, as a model sees them."""

import numpy as np
import torch
from numpy.typing import NDArray

MOST_TRAINING_SAMPLES = 5000
MOST_MEASURED = 2000


def training_rows(count: int) -> NDArray[np.intp]:
    return np.sort(np.random.RandomState(0).permutation(count)[:MOST_TRAINING_SAMPLES])


def distances(train: NDArray[np.float32], features: NDArray[np.float32]) -> NDArray[np.float32]:
    """1 − the cosine to the nearest training feature. Of many samples, for a random part."""
    rows = np.random.RandomState(0).permutation(len(features))[:MOST_MEASURED]
    # Without their common part, near neighbours differ by more than float32 rounds away.
    centre = train.mean(axis=0)
    # In torch: NumPy's threads would go on spinning, and halve the speed of the next predictions.
    cosines = _units(features[rows] - centre) @ _units(train - centre).T
    return np.asarray(1 - cosines.amax(dim=1))


def _units(features: NDArray[np.float32]) -> torch.Tensor:
    return torch.from_numpy(features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-20))
