"""`--unfamiliar`: a threshold on a detector's score that bounds false alarms.

It is the ⌈(n + 1)(1 − share)⌉-th smallest of n held-out scores (Bates et al., 2023). Nothing bounds
how many unfamiliar inputs are missed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.posthoc.decisions._promise import (
    UNFAMILIAR,
    Flags,
    Outputs,
    Promise,
    just_below,
    percent,
)
from calibrant.posthoc.decisions.conformal import quantile

# A detector's score magnifies the rounding of the features.
MARGIN = 1e-3


@dataclass(frozen=True)
class Unfamiliar(Promise):
    status_of_refused = UNFAMILIAR

    def sentence(self, classes: Sequence[str]) -> str:
        return f"On average it calls at most {percent(self.share)} of ordinary inputs unfamiliar."

    @property
    def allowed_errors(self) -> float:
        return self.share

    def option(self, classes: Sequence[str]) -> str:
        return "--unfamiliar"

    def fitted(self, held_out: Outputs, answered: Flags) -> Self:
        """A row with a wild cell is unfamiliar whatever its score, and counts against the share."""
        assert held_out.strangeness is not None
        scores = np.where(held_out.wild_rows, np.inf, held_out.strangeness)
        found = quantile(scores, 1 - self.share)
        if found < math.inf:
            return replace(self, threshold=-just_below(-found, -scores, MARGIN))
        samples, wild = len(held_out), int(held_out.wild_rows.sum())
        cause = f"{samples:,} samples cannot bound false alarms by {percent(self.share)}"
        offer = f"They can support {math.ceil(1000 * (wild + 1) / (samples + 1)) / 1000:g}."
        if wild:
            raise CalibrantError(
                f"{cause}, since {wild:,} of them have a number, a category or a gap that is "
                f"unlike any in the training data. {offer}"
            )
        needed = math.ceil(round(1 / self.share, 9)) - 1
        raise CalibrantError(
            f"{cause}. {offer} {percent(self.share)} takes {needed - samples:,} more, {needed:,} "
            "in all."
        )

    def allows(self, given: Outputs) -> Any:
        return given.strangeness <= self.threshold
