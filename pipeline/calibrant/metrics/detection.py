"""Telling ordinary samples from those to flag: the misclassified, or the out-of-distribution.

Each function takes the ordinary samples' values and then those of the samples to flag, which are
the positive class. Scores are higher for what should be flagged, and only their order counts.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from calibrant.metrics.softmax import Floats

THRESHOLDS_A_UNIT = 50  # NBAUCC's thresholds are 0.02 apart


def auroc(ordinary: ArrayLike, flagged: ArrayLike) -> float | None:
    """The chance that a sample to flag outscores an ordinary one; a tie counts half."""
    negatives, positives = _sorted(ordinary), _sorted(flagged)
    if not negatives.size or not positives.size:
        return None
    below = np.searchsorted(negatives, positives, side="left")
    not_above = np.searchsorted(negatives, positives, side="right")
    return float((below + not_above).mean() / (2 * negatives.size))


def placements(ordinary: Floats, flagged: Floats) -> tuple[Floats, Floats]:
    """For each sample, the share of the other group that it ranks rightly against.

    Either group's mean is the AUROC.
    """

    def share_below(values: Floats, others: Floats) -> Floats:
        ordered = _sorted(others)
        ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
        return ranks / (2 * len(others))

    return 1 - share_below(ordinary, flagged), share_below(flagged, ordinary)


def aupr(ordinary: ArrayLike, flagged: ArrayLike) -> float | None:
    """Average precision: the mean precision at the score of each sample to flag."""
    negatives, positives = _sorted(ordinary), _sorted(flagged)
    if not negatives.size or not positives.size:
        return None
    hits = positives.size - np.searchsorted(positives, positives, side="left")
    false_alarms = negatives.size - np.searchsorted(negatives, positives, side="left")
    return float((hits / (hits + false_alarms)).mean())


def fpr95(ordinary: ArrayLike, flagged: ArrayLike) -> float | None:
    """The share of samples to flag that are accepted when 95% of the ordinary ones are."""
    negatives, positives = _sorted(ordinary), _sorted(flagged)
    if not negatives.size or not positives.size:
        return None
    accepted = math.ceil(95 * negatives.size / 100)
    return float((positives <= negatives[accepted - 1]).mean())


def nbaucc(ordinary: ArrayLike, flagged: ArrayLike, tau: float = 0.5) -> float:
    """The mean F1 of flagging a confidence below t, over t = 0.02, 0.04 … τ.

    Unlike the other functions here, it takes confidences and not scores.
    """
    negatives, positives = _sorted(ordinary), _sorted(flagged)
    thresholds = np.arange(1, round(tau * THRESHOLDS_A_UNIT) + 1) / THRESHOLDS_A_UNIT
    hits = np.searchsorted(positives, thresholds, side="left")
    false_alarms = np.searchsorted(negatives, thresholds, side="left")
    # F1 = 2TP / (2TP + FP + FN), and 0 where that is 0/0.
    return float((2 * hits / np.maximum(hits + false_alarms + positives.size, 1)).mean())


def _sorted(values: ArrayLike) -> Floats:
    return np.sort(np.asarray(values, dtype=np.float64))
