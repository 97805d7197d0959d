"""What every promise is made of: the model's outputs that it reads, and its base classes.

A promise is fitted to held-out samples, which gives it a threshold. From then on it says which
inputs may be answered.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.
from numpy.typing import NDArray

from calibrant.metrics.softmax import Floats

Flags = NDArray[np.bool_]
ANSWER, UNSURE, UNFAMILIAR, UNREADABLE = STATUSES = ("answer", "unsure", "unfamiliar", "unreadable")
# Another device or runtime rounds differently, which must not move a sample over a threshold.
ROUNDING_MARGIN = 2e-5


@dataclass(frozen=True)
class Outputs:
    """What a calibrated model made of N inputs. With top labels alone, `probabilities` is (N, 0).

    `certainty` is what thresholds are set on. It is the confidence, except that a model of kernels
    uses its largest kernel, since its confidence grows far from the data. `strangeness` is a
    detector's score, and `is_wild` marks a table's rows that have a cell unlike any in training.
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
        """`is_wild`, or all False for inputs that are not a table's rows."""
        return np.zeros(len(self), bool) if self.is_wild is None else self.is_wild

    def take(self, rows: NDArray[Any]) -> Self:
        arrays = {name: array[rows] for name, array in vars(self).items() if array is not None}
        return replace(self, **arrays)


@dataclass(frozen=True)
class Promise:
    """`share` is the number that the user asked for, and `threshold` what `fitted` found for it."""

    share: float
    threshold: Any = None
    status_of_refused: ClassVar[str] = UNSURE  # what an input gets that `allows` refuses

    def sentence(self, classes: Sequence[str]) -> str:
        """State the promise in words. It holds for inputs like the held-out samples."""
        raise NotImplementedError

    @property
    def kind(self) -> str:
        """The name of its file."""
        return self.__module__.rpartition(".")[2]

    @property
    def allowed_errors(self) -> float:
        """The share of its `cases` that may go wrong."""
        return round(1 - self.share, 12)

    def cases(self, classes: Sequence[str]) -> str:
        """What the promise counts its errors among, in the plural."""
        return "inputs"

    def option(self, classes: Sequence[str]) -> str:
        """The command's option that asked for this promise, for a refusal to name."""
        raise NotImplementedError

    def fitted(self, held_out: Outputs, answered: Flags) -> Self:
        """Return a copy with the threshold that keeps the promise, or raise if there is none.

        `answered` marks the samples that the other promises allow.
        """
        raise NotImplementedError

    def strictest(self, fits: Sequence[Self]) -> Self:
        """Of several fits of this promise, the one that keeps it for all of them."""
        return max(fits, key=lambda each: each.threshold)

    def allows(self, given: Outputs) -> Any:
        """Mark the inputs that may be answered.

        This is also the promise's ONNX form, so it may use only operators that NumPy arrays and
        torch tensors share.
        """
        return given.certainty >= self.threshold


@dataclass(frozen=True)
class BoundedErrors(Promise):
    """A promise that at most 1 − `share` of the inputs that it concerns get a wrong answer.

    `risk` is the chance that it is false. That is its part of the `stated_risk`, which the user
    gave for all promises together.
    """

    risk: float = 0.0
    stated_risk: float = 1.0

    def concerns(self, held_out: Outputs, answered: Flags) -> Flags:
        """Mark the samples among which the errors are counted."""
        raise NotImplementedError

    def mistakes(self, held_out: Outputs, answered: Flags) -> Flags:
        """For each sample that it concerns, whether that got a wrong answer."""
        return (answered & ~held_out.correct)[self.concerns(held_out, answered)]

    def holds(self, held_out: Outputs, answered: Flags) -> bool:
        """Whether the samples support the promise, by the exact binomial test."""
        mistakes = self.mistakes(held_out, answered)
        return bool(chance_of_so_few(mistakes.sum(), len(mistakes), self.share) <= self.risk)


def chance_of_so_few(errors: Any, trials: Any, share: float) -> Any:
    """The binomial lower tail of the errors, if each trial succeeds with the chance `share`."""
    right = np.maximum(trials - errors, 0)
    return np.where(right > 0, scipy.special.betainc(right, errors + 1, share), 1)


def just_below(value: float, others: Floats, margin: float = ROUNDING_MARGIN) -> float:
    """Lower a threshold by the relative `margin`, but not so far that it passes other values."""
    lower = others[others < value].max(initial=-np.inf)
    lowered = max(value - margin * abs(value), (lower + value) / 2, np.nextafter(lower, np.inf))
    return float(min(value, lowered))


def percent(share: float) -> str:
    """Write a share that the user gave as a percentage, with all its digits."""
    return f"{100 * share:.10g}%"
