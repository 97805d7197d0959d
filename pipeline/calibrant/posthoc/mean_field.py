"""A Gaussian process's logits from its mean and variance (Lu et al., 2020)."""

from dataclasses import replace

import numpy as np

from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.scoring import nll
from calibrant.storage.predictions import Predictions


def mean_field(raw: Predictions, factor: float | None) -> Predictions:
    """mean/√(1 + factor·variance)."""
    if factor is None or raw.variance is None:
        return raw
    shrink = np.sqrt(1 + factor * raw.variance.astype(np.float64))
    return replace(raw, logits=(raw.logits / shrink[:, None]).astype(np.float32))


def choose_factor(validation: Predictions, factors: list[float]) -> float:
    """The one with the lowest NLL, before any temperature."""

    def loss(factor: float) -> float:
        return nll(ScoredSet(mean_field(validation, factor)))

    return min(factors, key=loss)
