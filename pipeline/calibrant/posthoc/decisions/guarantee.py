"""`--guarantee`: a share of all answers is right. `_walks.py` finds the threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from calibrant.posthoc.decisions import BoundedErrors, Flags, Outputs, just_below, percent
from calibrant.posthoc.decisions._walks import Walks


@dataclass(frozen=True)
class Guarantee(BoundedErrors):
    def sentence(self, classes: Sequence[str]) -> str:
        return f"At least {percent(self.share)} of its answers are right."

    def option(self, classes: Sequence[str]) -> str:
        return "--guarantee"

    def concerns(self, held_out: Outputs, answered: Flags) -> Flags:
        return answered

    def fitted(self, held_out: Outputs, answered: Flags) -> Self:
        certainty, correct = held_out.certainty[answered], held_out.correct[answered]
        found = Walks(self.share, self.risk, self.stated_risk).threshold(
            certainty, correct, int((~answered).sum())
        )
        return replace(self, threshold=just_below(found, certainty))
