"""Metrics of a model that abstains on its least confident samples (Geifman et al., 2019)."""

import numpy as np
from numpy.typing import ArrayLike

from calibrant.metrics.softmax import Floats


def risks(doubt: ArrayLike, correct: ArrayLike) -> Floats:
    """The error rate among the 1, 2 … N samples of least `doubt`. AURC is their mean.

    Samples of equal doubt share their errors, so their order plays no part.
    """
    _, group, sizes = np.unique(np.asarray(doubt), return_inverse=True, return_counts=True)
    wrong = np.bincount(group, 1 - np.asarray(correct, dtype=np.float64))
    errors = np.repeat(wrong / sizes, sizes)
    rates: Floats = np.cumsum(errors) / np.arange(1, len(errors) + 1)
    return rates


def share_answered(doubt: ArrayLike, correct: ArrayLike, accuracy: float) -> float:
    """The largest share of samples that a threshold on `doubt` lets through at this accuracy or
    better.
    """
    _, group, sizes = np.unique(np.asarray(doubt), return_inverse=True, return_counts=True)
    answered = np.cumsum(sizes)
    right = np.cumsum(np.bincount(group, np.asarray(correct, dtype=np.float64)))
    return float(answered[right / answered >= accuracy].max(initial=0) / answered[-1])
