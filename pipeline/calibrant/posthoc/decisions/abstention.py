"""`--coverage` and `--accuracy`: abstain below the confidence that met a target on validation data.

This is an estimate and no guarantee. On new data it often falls a little short.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.decisions._promise import Flags, Outputs, Promise, just_below, percent

MARGIN = 1e-6
DEFAULT_COVERAGE = 0.9


@dataclass(frozen=True)
class Estimate(Promise):
    """`share` is the coverage to aim at, or with `of_accuracy` the accuracy of the answers."""

    of_accuracy: bool = False
    is_asked: bool = True  # False for the default coverage, which the user did not ask for

    def sentence(self, classes: Sequence[str]) -> str:
        aim = f"to answer {percent(self.share)} of the inputs"
        if self.of_accuracy:
            aim = f"for {percent(self.share)} of its answers to be right"
        return f"It aims {aim}. That is an estimate from validation data, and no guarantee."

    def fitted(self, held_out: Outputs, answered: Flags) -> Self:
        """An unfamiliar sample counts against the coverage, and not in the accuracy."""
        certainty, correct = held_out.certainty, held_out.correct
        if self.of_accuracy:
            found = choose_threshold(certainty[answered], correct[answered], 1, self.share)
        else:
            found = choose_threshold(np.where(answered, certainty, 0), correct, self.share, None)
        return replace(self, threshold=found)


def choose_threshold(
    certainties: Floats, correct: Flags, coverage: float, accuracy: float | None
) -> float:
    """Return the lowest threshold whose answers reach `accuracy`.

    Without an accuracy, return the highest threshold that answers `coverage` of the samples.
    """
    levels, group, sizes = np.unique(-certainties, return_inverse=True, return_counts=True)
    answered = np.cumsum(sizes)
    if accuracy is None:
        if coverage == 1:
            return 0.0
        last = int(np.searchsorted(answered, coverage * len(correct) - 1e-9))
    else:
        rates = np.cumsum(np.bincount(group, correct)) / answered
        best = rates.max(initial=0)
        if best < accuracy:
            raise CalibrantError(
                f"--accuracy: no threshold reaches {accuracy:g} on validation data. The best is "
                f"{best:.3f}."
            )
        last = int(np.flatnonzero(rates >= accuracy)[-1])
    return just_below(-levels[last], certainties, MARGIN)
