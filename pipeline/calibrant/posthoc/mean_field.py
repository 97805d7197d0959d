"""The mean-field approximation (Lu et al., 2020), which turns a Gaussian process into logits.

It shrinks the mean where the variance is high, so the model is less sure far from its data.
"""

from dataclasses import replace

import numpy as np

from calibrant.io.storage.predictions import Predictions
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.scoring import nll
from calibrant.posthoc.onnx_form import TensorPredictions


def mean_field(raw: Predictions, factor: float | None) -> Predictions:
    """The logits become mean/√(1 + factor·variance). Other models' logits stay as they are."""
    if factor is None or raw.variance is None:
        return raw
    shrink = np.sqrt(1 + factor * raw.variance.astype(np.float64))
    return replace(raw, logits=(raw.logits / shrink[:, None]).astype(np.float32))


def mean_field_in_onnx(raw: TensorPredictions, factor: float | None) -> TensorPredictions:
    if factor is None or raw.variance is None:
        return raw
    shrink = (1 + factor * raw.variance.double()).sqrt()
    return replace(raw, logits=raw.logits / shrink[:, None])


def choose_factor(validation: Predictions, factors: list[float]) -> float:
    """The factor with the lowest NLL, before any temperature."""

    def loss(factor: float) -> float:
        return nll(ScoredSet(mean_field(validation, factor)))

    return min(factors, key=loss)
