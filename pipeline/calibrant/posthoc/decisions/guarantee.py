"""`--guarantee`: the promise that a share of all answers is right.

It abstains below a confidence, which `_fixed_sequence.py` finds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from calibrant.posthoc.decisions._fixed_sequence import FixedSequenceTests
from calibrant.posthoc.decisions._promise import BoundedErrors, Flags, Outputs, just_below, percent


@dataclass(frozen=True)
class Guarantee(BoundedErrors):
    def sentence(self, classes: Sequence[str]) -> str:
        return f"At least {percent(self.share)} of its answers are right."

    def cases(self, classes: Sequence[str]) -> str:
        return "answers"

    def option(self, classes: Sequence[str]) -> str:
        return "--guarantee"

    def concerns(self, held_out: Outputs, answered: Flags) -> Flags:
        return answered

    def fitted(self, held_out: Outputs, answered: Flags) -> Self:
        certainty, correct = held_out.certainty[answered], held_out.correct[answered]
        found = FixedSequenceTests(self.share, self.risk, self.stated_risk).threshold(
            certainty, correct, int((~answered).sum())
        )
        return replace(self, threshold=just_below(found, certainty))
