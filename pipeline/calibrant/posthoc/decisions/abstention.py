"""When an exported model declines to answer. The threshold comes from validation data."""

from typing import Any

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats

# Another device or batch rounds differently, which must not move a sample at the threshold.
MARGIN = 1e-6


def certainty(scored: ScoredSet) -> Floats:
    """The confidence; for DUQ the largest kernel, since its confidence grows far from the data."""
    if scored.predictions.kind == "log_kernels":
        return np.exp(scored.softmax.top * scored.temperature)
    return scored.confidence


def choose_threshold(validation: ScoredSet, coverage: float, accuracy: float | None) -> float:
    """The highest that answers `coverage` of the samples, or the lowest that reaches `accuracy`."""
    levels, group, sizes = np.unique(
        -certainty(validation), return_inverse=True, return_counts=True
    )
    answered = np.cumsum(sizes)
    if accuracy is None:
        if coverage == 1:
            return 0.0
        last = int(np.searchsorted(answered, coverage * len(validation) - 1e-9))
    else:
        rates = np.cumsum(np.bincount(group, validation.correct)) / answered
        if rates.max() < accuracy:
            raise CalibrantError(
                f"--accuracy: no threshold reaches {accuracy:g} on validation data. The best is "
                f"{rates.max():.3f}."
            )
        last = int(np.flatnonzero(rates >= accuracy)[-1])
    below = -levels[last + 1] if last + 1 < len(levels) else 0.0
    return float(max(-levels[last] * (1 - MARGIN), (below - levels[last]) / 2))


def outcome(scored: ScoredSet, threshold: float) -> dict[str, Any]:
    answers = certainty(scored) >= threshold
    return {
        "samples": len(scored),
        "coverage": float(answers.mean()),
        "accuracy": float(scored.correct[answers].mean()) if answers.any() else None,
    }
