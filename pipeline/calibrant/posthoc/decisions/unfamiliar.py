"""A threshold on a detector's score that bounds false alarms (Bates et al., 2023).

It is the ⌈(n + 1)(1 − share)⌉-th smallest of n held-out scores. Nothing bounds the misses.
"""

import math
from dataclasses import dataclass

from calibrant.errors import CalibrantError
from calibrant.posthoc.decisions import Decision, Flags, Outputs, just_below, percent
from calibrant.posthoc.decisions.conformal import quantile

# A detector's score magnifies the rounding of the features.
MARGIN = 1e-3


@dataclass(frozen=True)
class Unfamiliar(Decision):
    share: float

    @property
    def promise(self) -> str:
        return f"On average it calls at most {percent(self.share)} of familiar inputs unfamiliar."

    def fit(self, held_out: Outputs) -> float:
        scores, samples = held_out.strangeness, len(held_out)
        assert scores is not None
        if (found := quantile(scores, 1 - self.share)) == math.inf:
            needed = math.ceil(round(1 / self.share, 9)) - 1
            raise CalibrantError(
                f"{samples:,} samples cannot bound false alarms by {percent(self.share)}. They can "
                f"support {math.ceil(1000 / (samples + 1)) / 1000:g}. {percent(self.share)} takes "
                f"{needed - samples:,} more, {needed:,} in all."
            )
        return -just_below(-found, -scores, MARGIN)

    @staticmethod
    def decide(threshold: float, given: Outputs) -> Flags:
        """Which are unfamiliar."""
        assert given.strangeness is not None
        return ~(given.strangeness <= threshold)
