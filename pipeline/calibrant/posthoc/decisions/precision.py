"""`--precision`: the promise that a share of the answers that name one class is right.

It is fitted as `--guarantee` is, on the samples that are predicted as that class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from calibrant.posthoc.decisions._fixed_sequence import FixedSequenceTests
from calibrant.posthoc.decisions._promise import BoundedErrors, Flags, Outputs, just_below, percent


@dataclass(frozen=True)
class Precision(BoundedErrors):
    label: int = 0

    def sentence(self, classes: Sequence[str]) -> str:
        return f"At least {percent(self.share)} of its answers {classes[self.label]!r} are right."

    def cases(self, classes: Sequence[str]) -> str:
        return f"answers {classes[self.label]!r}"

    def option(self, classes: Sequence[str]) -> str:
        return f"--precision of {classes[self.label]!r}"

    def concerns(self, held_out: Outputs, answered: Flags) -> Flags:
        return answered & (held_out.predicted == self.label)

    def fitted(self, held_out: Outputs, answered: Flags) -> Self:
        own = held_out.take(self.concerns(held_out, answered))
        set_aside = int((held_out.predicted == self.label).sum()) - len(own)
        tests = FixedSequenceTests(
            self.share, self.risk, self.stated_risk, "predictions of this class"
        )
        found = tests.threshold(own.certainty, own.correct, set_aside)
        return replace(self, threshold=just_below(found, own.certainty))

    def allows(self, given: Outputs) -> Any:
        return (given.predicted != self.label) | (given.certainty >= self.threshold)
