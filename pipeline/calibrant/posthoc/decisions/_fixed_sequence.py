"""Finds the lowest threshold whose answers reach an accuracy, at a stated risk (Learn then Test,
Angelopoulos et al., 2021).

A fixed-sequence test goes from strict thresholds to loose ones, and stops where the Clopper-Pearson
bound on the error among the answered exceeds the target. One early mistake would stop it, so there
are several sequences, which share the risk. Where they start depends on the number of samples
alone. One that reaches the start of the next hands its share on (Wiens's fallback procedure).

No sequence uses more than an equal share of the risk that the user stated. So a promise that has
all of that risk keeps a margin for samples that are not quite independent, and one that has only a
part of it loses few answers.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.decisions._promise import Flags, chance_of_so_few, percent

# The share of the samples that each sequence answers at its start, and its share of the risk. Risk
# is handed on forwards only, so the early ones get more.
SEQUENCES = {0.1: 0.25, 0.25: 0.5, 0.5: 0.15, 0.75: 0.1}
MOST_LABELS = 10**8
STEPS = 1000  # of the accuracy that a refusal offers


@dataclass(frozen=True)
class FixedSequenceTests:
    """`risk` may be a part of the `stated_risk`. `counted` is what a refusal calls the samples."""

    accuracy: float
    risk: float
    stated_risk: float
    counted: str = "samples"

    def threshold(self, certainties: Floats, correct: Flags, set_aside: int = 0) -> float:
        """Return the lowest certainty that may be answered, or raise with what the samples support.

        `set_aside` counts further samples that other promises never answer.
        """
        if not len(correct):
            raise CalibrantError(f"there are no {self.counted} that could be answered.")
        found = self.lowest(certainties, correct)
        if found is not None:
            return found
        _, answered, errors = _counts(certainties, correct)
        total = len(correct) + set_aside
        raise CalibrantError(
            f"{total:,} {self.counted} cannot support an accuracy of {percent(self.accuracy)} at a "
            f"risk of {100 * self.risk:.3g}%. {self._offer(answered, errors, total)} "
            f"{self._labels_needed(answered, errors, total)}"
        )

    def lowest(self, certainties: Floats, correct: Flags) -> float | None:
        """Return the lowest certainty that may be answered, or None if no threshold passes."""
        levels, answered, errors = _counts(certainties, correct)
        last = self._loosest(answered, errors, self.accuracy)
        return None if last is None else float(levels[last])

    def _loosest(self, answered: Floats, errors: Floats, accuracy: float) -> int | None:
        """The index of the loosest threshold that passes. The arrays have a count a threshold."""
        starts, risks = zip(
            *_sequences(round(answered[-1]), accuracy, self.risk, self.stated_risk), strict=True
        )
        chances = chance_of_so_few(errors, answered, accuracy)
        firsts = np.searchsorted(answered, starts).tolist()
        last, in_hand, most = None, 0.0, self.stated_risk / len(starts)
        for first, end, own_risk in zip(firsts, [*firsts[1:], len(answered)], risks, strict=True):
            in_hand += own_risk
            passes = chances[first:end] <= min(in_hand, self.risk, most)
            steps = int(np.append(passes, False).argmin())  # before the first that fails
            if steps:
                last = first + steps - 1
            if steps < len(passes):
                in_hand = 0.0
        return last

    def _offer(self, answered: Floats, errors: Floats, total: int) -> str:
        """Say the highest accuracy that these samples do support."""

        def last(step: int) -> int | None:
            return self._loosest(answered, errors, step / STEPS)

        steps = range(1, math.ceil(self.accuracy * STEPS))
        step = bisect_left(steps, True, key=lambda each: last(each) is None)
        if not step:
            return "They can support no accuracy at all."
        share = answered[last(step)] / total
        return f"They can support {step / STEPS:g}, with {share:.0%} of them answered."

    def _labels_needed(self, answered: Floats, errors: Floats, total: int) -> str:
        """Say how many more samples would support the accuracy, at the same rates of mistakes."""

        def suffice(more: int) -> bool:
            samples = answered[-1] * (total + more) // total
            grown = answered * samples / answered[-1], errors * samples / answered[-1]
            return self._loosest(*grown, self.accuracy) is not None

        if not suffice(MOST_LABELS):
            at = np.searchsorted(answered, min(SEQUENCES) * answered[-1])
            return (
                f"More labels are unlikely to help: even of its {answered[at]:,} surest answers, "
                f"only {1 - errors[at] / answered[at]:.1%} are right. That takes a better model."
            )
        enough = next(2**power for power in range(64) if suffice(min(2**power, MOST_LABELS)))
        more = bisect_left(range(enough), True, lo=enough // 2, key=suffice)
        return (
            f"At the same rates of mistakes, {percent(self.accuracy)} would take about {more:,} "
            f"more labelled {self.counted}, {total + more:,} in all."
        )


def _counts(certainties: Floats, correct: Flags) -> tuple[Floats, Any, Any]:
    """Each threshold from the strictest on, with the number of its answers and of their errors."""
    levels, group, sizes = np.unique(-certainties, return_inverse=True, return_counts=True)
    return -levels, sizes.cumsum(), np.bincount(group, ~correct).cumsum()


@lru_cache(maxsize=1024)
def _sequences(
    samples: int, accuracy: float, risk: float, stated_risk: float
) -> tuple[tuple[int, float], ...]:
    """Return the number of answers at which each sequence starts, and the sequence's risk.

    A sequence starts at the fewest answers that allow as many mistakes as its share of the samples
    does. With few samples several shares allow none. They become one sequence, with all their risk.
    """

    def allowed(count: int, limit: float) -> int:
        def is_too_many(errors: int) -> bool:
            return bool(chance_of_so_few(errors, count, accuracy) > limit)

        return max(0, bisect_left(range(count), True, key=is_too_many) - 1)

    def fewest(errors: int, limit: float) -> int:
        def is_enough(count: int) -> bool:
            return bool(chance_of_so_few(errors, count, accuracy) <= limit)

        return bisect_left(range(samples + 1), True, key=is_enough)

    by_mistakes: dict[int, float] = defaultdict(float)
    for share, weight in SEQUENCES.items():
        limit = min(weight * risk, stated_risk / len(SEQUENCES))
        by_mistakes[allowed(math.ceil(share * samples), limit)] += weight * risk
    most = stated_risk / len(by_mistakes)
    starts = [(fewest(mistakes, min(own, most)), own) for mistakes, own in by_mistakes.items()]
    return tuple(sorted(starts))
