"""`--recall`: few inputs of one class are answered as another.

An input is never answered as another class if its probability of this one reaches the threshold.
Of the class's n held-out samples, r − 1 may slip through, for the largest r with
BinomialCDF(r − 1; n, 1 − share) ≤ risk. So the threshold is the r-th smallest of their
probabilities, where a sample that is predicted rightly cannot slip through and counts as the
largest. Only this class's samples decide it, so it holds however common the class becomes.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.posthoc.decisions._promise import (
    BoundedErrors,
    Flags,
    Outputs,
    chance_of_so_few,
    just_below,
    percent,
)

NEVER_REACHED = 2.0


@dataclass(frozen=True)
class Recall(BoundedErrors):
    label: int = 0

    def sentence(self, classes: Sequence[str]) -> str:
        return (
            f"At most {percent(1 - self.share)} of the inputs of the class {classes[self.label]!r} "
            "are answered as another class."
        )

    def cases(self, classes: Sequence[str]) -> str:
        return f"inputs of the class {classes[self.label]!r}"

    def option(self, classes: Sequence[str]) -> str:
        return f"--recall of {classes[self.label]!r}"

    def concerns(self, held_out: Outputs, answered: Flags) -> Flags:
        return np.equal(held_out.known_labels, self.label)

    def fitted(self, held_out: Outputs, answered: Flags) -> Self:
        own = held_out.take(self.concerns(held_out, answered))
        count = len(own)

        def are_too_many(misses: int) -> bool:
            return bool(chance_of_so_few(misses, count, self.share) > self.risk)

        rank = bisect_left(range(count), True, key=are_too_many)
        if not rank:
            raise CalibrantError(self._refusal(count))
        chances = np.where(own.correct, NEVER_REACHED, self._chance(own))
        return replace(self, threshold=just_below(np.sort(chances)[rank - 1], chances))

    def strictest(self, fits: Sequence[Self]) -> Self:
        return min(fits, key=lambda each: each.threshold)

    def allows(self, given: Outputs) -> Any:
        return (given.predicted == self.label) | (self._chance(given) < self.threshold)

    def _chance(self, given: Outputs) -> Any:
        """This class's probability. Top labels give only that of all other classes together."""
        has_every_class = given.probabilities.shape[1] > 0
        return given.probabilities[:, self.label] if has_every_class else 1 - given.confidence

    def _refusal(self, count: int) -> str:
        needed = math.ceil(math.log(self.risk) / math.log(self.share))
        offer = math.floor(1000 * self.risk ** (1 / count)) / 1000 if count else 0
        return (
            f"{count:,} samples of this class cannot support a recall of {percent(self.share)} at "
            f"a risk of {100 * self.risk:.3g}%. "
            + (f"They can support {offer:g}. " if offer else "")
            + f"{percent(self.share)} takes {needed - count:,} more, {needed:,} in all."
        )
