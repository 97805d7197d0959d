"""The top probability p (Hendrycks and Gimpel, 2017), as log((1 − p)/p)."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet


class MaxProbability(Detector):
    def score(self, scored: ScoredSet) -> Floats | None:
        return scored.doubt
