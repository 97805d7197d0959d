"""Rules for acting on a prediction, fitted on samples that the model did not train on.

Each file defines one `Decision`. `_rule.py` joins them into what an export serves.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.metrics.softmax import Floats

Flags = NDArray[np.bool_]
# Another device or runtime rounds differently, which must not move a sample over a threshold.
ROUNDING_MARGIN = 2e-5


@dataclass(frozen=True)
class Outputs:
    """What a calibrated model made of N inputs. With top labels alone, `probabilities` is (N, 0).

    `certainty` is the confidence, or of kernels the largest, since their confidence grows far from
    the data. `strangeness` is a detector's score.
    """

    predicted: NDArray[np.intp]
    confidence: Floats
    certainty: Floats
    probabilities: Floats
    strangeness: Floats | None = None
    labels: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return len(self.predicted)

    @property
    def correct(self) -> Flags:
        assert self.labels is not None, "an OOD set has no labels"
        return np.equal(self.predicted, self.labels)

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, **{k: v[rows] for k, v in vars(self).items() if v is not None})


class Decision:
    @property
    def promise(self) -> str:
        """A sentence on inputs that are like the held-out samples."""
        raise NotImplementedError

    def fit(self, held_out: Outputs) -> float:
        """The threshold. Where the samples cannot support the promise, it raises."""
        raise NotImplementedError

    @staticmethod
    def decide(threshold: float, given: Outputs) -> Flags:
        """By default, which to answer."""
        return given.certainty >= threshold


def just_below(value: float, others: Floats, margin: float = ROUNDING_MARGIN) -> float:
    """By a share of its size, but not as far as any of the others."""
    lower = others[others < value].max(initial=-np.inf)
    return float(
        min(
            value,
            max(value - margin * abs(value), (lower + value) / 2, np.nextafter(lower, np.inf)),
        )
    )


def percent(share: float) -> str:
    """Of a share that the user gave, with all its digits."""
    return f"{100 * share:.10g}%"
