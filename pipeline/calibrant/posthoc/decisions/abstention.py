"""When an exported model declines to answer. The threshold comes from validation data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.metrics.softmax import Floats
from calibrant.storage.predictions import Predictions

# Another device or batch rounds differently, which must not move a sample at the threshold.
MARGIN = 1e-6


@dataclass(frozen=True)
class Answered:
    """`accuracy` is among the share `coverage` of the samples that get an answer."""

    samples: int
    coverage: float
    accuracy: float | None

    @classmethod
    def of(cls, answers: NDArray[np.bool_], correct: NDArray[np.bool_]) -> "Answered":
        accuracy = float(correct[answers].mean()) if answers.any() else None
        return cls(len(answers), float(answers.mean()), accuracy)


def certainty(raw: Predictions, confidence: Floats) -> Floats:
    """The confidence; of kernels the largest, since their confidence grows far from the data."""
    return np.exp(raw.logits.max(axis=1), dtype=float) if raw.kind == "log_kernels" else confidence


def choose_threshold(
    certainties: Floats, correct: NDArray[np.bool_], coverage: float, accuracy: float | None
) -> float:
    """The highest that answers `coverage` of the samples, or the lowest that reaches `accuracy`."""
    levels, group, sizes = np.unique(-certainties, return_inverse=True, return_counts=True)
    answered = np.cumsum(sizes)
    if accuracy is None:
        if coverage == 1:
            return 0.0
        last = int(np.searchsorted(answered, coverage * len(correct) - 1e-9))
    else:
        rates = np.cumsum(np.bincount(group, correct)) / answered
        if rates.max() < accuracy:
            raise CalibrantError(
                f"--accuracy: no threshold reaches {accuracy:g} on validation data. The best is "
                f"{rates.max():.3f}."
            )
        last = int(np.flatnonzero(rates >= accuracy)[-1])
    below = -levels[last + 1] if last + 1 < len(levels) else 0.0
    return float(max(-levels[last] * (1 - MARGIN), (below - levels[last]) / 2))
