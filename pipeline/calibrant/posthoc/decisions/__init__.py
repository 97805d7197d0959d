"""Rules for acting on a prediction, fitted on samples that the model did not train on.

Each file defines one `Promise`. A rule (`_rule.py`) is a list of them, and answers an input only if
every one allows it. `_certifying.py` fits them so that they hold together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from calibrant.metrics.softmax import Floats

Flags = NDArray[np.bool_]
# Another device or runtime rounds differently, which must not move a sample over a threshold.
ROUNDING_MARGIN = 2e-5


@dataclass(frozen=True)
class Outputs:
    """What a calibrated model made of N inputs. With top labels alone, `probabilities` is (N, 0).

    `certainty` is the confidence, or of kernels the largest, since their confidence grows far from
    the data. `strangeness` is a detector's score, and `is_wild` marks a table's rows that have a
    cell unlike any in training.
    """

    predicted: NDArray[np.intp]
    confidence: Floats
    certainty: Floats
    probabilities: Floats
    strangeness: Floats | None = None
    labels: NDArray[np.int64] | None = None
    is_wild: Flags | None = None

    def __len__(self) -> int:
        return len(self.predicted)

    @property
    def known_labels(self) -> NDArray[np.int64]:
        assert self.labels is not None, "an OOD set has no labels"
        return self.labels

    @property
    def correct(self) -> Flags:
        return np.equal(self.predicted, self.known_labels)

    @property
    def wild_rows(self) -> Flags:
        """Only a table has any."""
        return np.zeros(len(self), bool) if self.is_wild is None else self.is_wild

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, **{k: v[rows] for k, v in vars(self).items() if v is not None})


@dataclass(frozen=True)
class Promise:
    """`share` is the number that the user asked for, and `threshold` what `fitted` found for it."""

    share: float
    threshold: Any = None

    def sentence(self, classes: Sequence[str]) -> str:
        """What it promises of inputs that are like the held-out samples."""
        raise NotImplementedError

    def option(self, classes: Sequence[str]) -> str:
        """What asked for it, to name in a refusal."""
        raise NotImplementedError

    def fitted(self, held_out: Outputs, answered: Flags) -> Self:
        """`answered` marks the samples that the other promises allow.

        It raises where the samples cannot support the promise.
        """
        raise NotImplementedError

    def strictest(self, fits: Sequence[Self]) -> Self:
        """Of several fits of this promise, the one that keeps it for all of them."""
        return max(fits, key=lambda each: each.threshold)

    def allows(self, given: Outputs) -> Any:
        """Which inputs may be answered. It runs on torch's tensors too, to make the ONNX graph."""
        return given.certainty >= self.threshold


@dataclass(frozen=True)
class BoundedErrors(Promise):
    """Of some kind of input, at most 1 − `share` get a wrong answer, but for a chance of `risk`.

    That is this promise's part of the `stated_risk`.
    """

    risk: float = 0.0
    stated_risk: float = 1.0

    def concerns(self, held_out: Outputs, answered: Flags) -> Flags:
        """The samples that the share is of."""
        raise NotImplementedError

    def mistakes(self, held_out: Outputs, answered: Flags) -> Flags:
        """For each sample that it concerns, whether that got a wrong answer."""
        return (answered & ~held_out.correct)[self.concerns(held_out, answered)]

    def holds(self, held_out: Outputs, answered: Flags) -> bool:
        """By the exact binomial test."""
        mistakes = self.mistakes(held_out, answered)
        return bool(chance_of_so_few(mistakes.sum(), len(mistakes), self.share) <= self.risk)


def chance_of_so_few(errors: Any, trials: Any, share: float) -> Any:
    """The binomial lower tail of the errors, if each trial succeeds with the chance `share`."""
    right = np.maximum(trials - errors, 0)
    return np.where(right > 0, betainc(right, errors + 1, share), 1)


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
