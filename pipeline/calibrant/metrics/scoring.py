"""Proper scoring rules, and the size of the logits. Arrays are (N, K), and labels (N,)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.metrics.softmax import Floats


def nll(log_probabilities: Floats, labels: NDArray[np.int64]) -> float:
    return float(-log_probabilities[np.arange(len(labels)), labels].mean())


def brier(log_probabilities: Floats, labels: NDArray[np.int64]) -> float:
    """Summed over classes, so between 0 and 2."""
    errors = np.exp(log_probabilities)
    errors[np.arange(len(labels)), labels] -= 1
    return float(np.square(errors).sum(axis=1).mean())


def logit_norm(logits: ArrayLike) -> float:
    """‖f‖₂ = √(mean over samples of Σⱼ zⱼ²)."""
    return float(np.sqrt(np.square(logits, dtype=np.float64).sum(axis=1).mean()))
