"""The top probability p (Hendrycks and Gimpel, 2017), as log((1 − p)/p)."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State


class MaxProbability(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        return scored.doubt
