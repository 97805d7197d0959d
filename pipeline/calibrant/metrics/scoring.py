"""The proper scoring rules, NLL and the Brier score, and the size of the logits."""

import numpy as np

from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats


def nll(scored: ScoredSet) -> float:
    return float(scored.losses.mean())


def brier(scored: ScoredSet) -> float:
    return float(squared_errors(scored).mean())


def squared_errors(scored: ScoredSet) -> Floats:
    """Σⱼ (pⱼ − yⱼ)² = Σⱼ pⱼ² − 2·p_label + 1. Summed over classes, so between 0 and 2."""
    errors = scored.softmax.squared_probabilities - 2 * np.exp(-scored.losses) + 1
    return np.maximum(errors, 0)


def logit_norm(scored: ScoredSet) -> float:
    """‖f‖₂ = √(mean over samples of Σⱼ zⱼ²)."""
    return float(np.sqrt(scored.softmax.squared_logits.mean()))
