"""A threshold whose answers reach an accuracy, at a stated risk (Learn then Test, Angelopoulos
et al., 2021).

A walk goes from strict thresholds to loose ones, and ends where the Clopper-Pearson bound on the
error among the answered exceeds the target. One early mistake ends a walk, so there are several,
which share the risk equally. Where they start depends on the number of samples alone.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainc

from calibrant.errors import CalibrantError
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.decisions import Decision, Flags, Outputs, just_below, percent

SHARES = (0.1, 0.25, 0.5, 0.75)  # of the samples, which a walk answers at its start
MOST_LABELS = 10**8
STEPS = 1000  # of the accuracy that a refusal offers


@dataclass(frozen=True)
class Guarantee(Decision):
    accuracy: float
    risk: float

    @property
    def promise(self) -> str:
        return (
            f"At least {percent(self.accuracy)} of its answers are right. The risk that the "
            f"certifying samples misled it about this is at most {percent(self.risk)}."
        )

    def fit(self, held_out: Outputs, set_aside: int = 0) -> float:
        found = self.threshold(held_out.certainty, held_out.correct, set_aside)
        return just_below(found, held_out.certainty)

    def threshold(self, certainties: Floats, correct: Flags, set_aside: int = 0) -> float:
        """The lowest certainty that is answered. `set_aside` counts samples that never are."""
        levels, group, sizes = np.unique(-certainties, return_inverse=True, return_counts=True)
        answered, errors = sizes.cumsum(), np.bincount(group, ~correct).cumsum()
        if (last := _loosest(answered, errors, self.accuracy, self.risk)) is not None:
            return float(-levels[last])
        total = len(correct) + set_aside
        raise CalibrantError(
            f"{total:,} samples cannot support an accuracy of {percent(self.accuracy)} at a risk "
            f"of {percent(self.risk)}. {self._offer(answered, errors, total)} "
            f"{self._labels_needed(answered, errors, total)}"
        )

    def _offer(self, answered: Floats, errors: Floats, total: int) -> str:
        def last(step: int) -> int | None:
            return _loosest(answered, errors, step / STEPS, self.risk)

        steps = range(1, math.ceil(self.accuracy * STEPS))
        if not (step := bisect_left(steps, True, key=lambda each: last(each) is None)):
            return "They can support no accuracy at all."
        share = answered[last(step)] / total
        return f"They can support {step / STEPS:g}, with {share:.0%} of them answered."

    def _labels_needed(self, answered: Floats, errors: Floats, total: int) -> str:
        def suffice(more: int) -> bool:
            samples = answered[-1] * (total + more) // total
            grown = answered * samples / answered[-1], errors * samples / answered[-1]
            return _loosest(*grown, self.accuracy, self.risk) is not None

        if not suffice(MOST_LABELS):
            at = np.searchsorted(answered, SHARES[0] * answered[-1])
            return (
                f"More labels are unlikely to help: even of its {answered[at]:,} surest answers, "
                f"only {1 - errors[at] / answered[at]:.1%} are right. That takes a better model."
            )
        enough = next(2**power for power in range(64) if suffice(min(2**power, MOST_LABELS)))
        more = bisect_left(range(enough), True, lo=enough // 2, key=suffice)
        return (
            f"At the same rates of mistakes, {percent(self.accuracy)} would take about {more:,} "
            f"more labelled sample{'s' * (more != 1)}, {total + more:,} in all."
        )


def _loosest(answered: Floats, errors: Floats, accuracy: float, risk: float) -> int | None:
    """The last threshold that some walk passes. Both arrays have a count for each threshold."""
    starts = _starts(round(answered[-1]), accuracy, risk)
    passes = _chance(errors, answered, accuracy) <= risk / len(starts)
    firsts = [at for at in np.searchsorted(answered, starts) if passes[at : at + 1].any()]
    return max(
        (int(at + np.append(passes[at:], False).argmin()) - 1 for at in firsts), default=None
    )


def _starts(samples: int, accuracy: float, risk: float) -> list[int]:
    """Each is the fewest answers that allow as many mistakes as its share does.

    With few samples several shares allow none, and their one walk then has all their risk.
    """

    def allowed(count: int) -> int:
        limit = risk / len(SHARES)
        return max(
            0,
            bisect_left(range(count), True, key=lambda k: _chance(k, count, accuracy) > limit) - 1,
        )

    def fewest(errors: int) -> int:
        limit = risk / len(mistakes)
        return bisect_left(
            range(samples + 1), True, key=lambda n: _chance(errors, n, accuracy) <= limit
        )

    mistakes = {allowed(math.ceil(share * samples)) for share in SHARES}
    return list(map(fewest, mistakes))


def _chance(errors: Any, answered: Any, accuracy: float) -> Any:
    """Of so few errors, were the true accuracy just that: the binomial lower tail."""
    right = np.maximum(answered - errors, 0)
    return np.where(right > 0, betainc(right, errors + 1, accuracy), 1)
