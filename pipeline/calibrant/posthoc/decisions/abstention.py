"""A threshold that met a target on validation data. It is an estimate, and often falls short."""

from dataclasses import dataclass

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.decisions import Decision, Flags, Outputs, just_below, percent

MARGIN = 1e-6
DEFAULT_COVERAGE = 0.9


@dataclass(frozen=True)
class Estimate(Decision):
    coverage: float
    accuracy: float | None = None
    is_asked: bool = True  # or it is the default

    @property
    def promise(self) -> str:
        aim = f"to answer {percent(self.coverage)} of the inputs"
        if self.accuracy is not None:
            aim = f"for {percent(self.accuracy)} of its answers to be right"
        return f"It aims {aim}. That is an estimate from validation data, and no guarantee."

    def fit(self, held_out: Outputs) -> float:
        return choose_threshold(held_out.certainty, held_out.correct, self.coverage, self.accuracy)


def choose_threshold(
    certainties: Floats, correct: Flags, coverage: float, accuracy: float | None
) -> float:
    """The highest that answers `coverage` of the samples, or the lowest that reaches `accuracy`."""
    levels, group, sizes = np.unique(-certainties, return_inverse=True, return_counts=True)
    answered = np.cumsum(sizes)
    if accuracy is None:
        if coverage == 1:
            return 0.0
        last = int(np.searchsorted(answered, coverage * len(correct) - 1e-9))
    else:
        rates = np.cumsum(np.bincount(group, correct)) / answered
        if (best := rates.max(initial=0)) < accuracy:
            raise CalibrantError(
                f"--accuracy: no threshold reaches {accuracy:g} on validation data. The best is "
                f"{best:.3f}."
            )
        last = int(np.flatnonzero(rates >= accuracy)[-1])
    return just_below(-levels[last], certainties, MARGIN)
