"""The API's functions that compute probabilities and metrics from arrays of logits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.api._arrays import as_array, as_scaled
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.summary import all_metrics, classification_metrics
from calibrant.posthoc.detectors import with_ood_scores


def probabilities(logits: ArrayLike, *, temperature: float = 1.0) -> NDArray[np.float64]:
    """softmax(logits / temperature)."""
    return np.exp(ScoredSet(as_scaled(logits, None, temperature)).log_probabilities)


def metrics(
    logits: ArrayLike, labels: ArrayLike, *, temperature: float = 1.0, bins: int = 15
) -> dict[str, Any]:
    """accuracy, nll, brier, ece, mce, ecd and logit_norm, from one pass over the logits."""
    scored = ScoredSet(as_scaled(logits, as_array(labels), temperature))
    return classification_metrics(scored, _checked_bins(bins))


def full_metrics(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    ood: Mapping[str, ArrayLike] | None = None,
    temperature: float = 1.0,
    bins: int = 15,
) -> dict[str, Any]:
    """All that `calibrant audit --json` prints. `ood` maps each OOD set's name to its logits."""
    test = with_ood_scores(as_scaled(logits, as_array(labels), temperature))
    if not isinstance(ood, Mapping | None):
        raise CalibrantError("ood maps names to logits, as in ood={'svhn': logits}.")
    outside = {
        name: with_ood_scores(as_scaled(each, None, temperature))
        for name, each in (ood or {}).items()
    }
    for name, each in outside.items():
        if each.classes != test.classes:
            raise CalibrantError(f"{name} has {each.classes} classes, and logits {test.classes}.")
    return all_metrics(test, outside, _checked_bins(bins))


def _checked_bins(bins: int) -> int:
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= 10_000:
        raise CalibrantError(f"bins must be a whole number from 1 to 10,000, not {bins!r}.")
    return int(bins)
