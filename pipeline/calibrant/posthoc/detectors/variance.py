"""The predictive variance of a Gaussian process (Liu et al., 2020)."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State


class Variance(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        variance = scored.predictions.variance
        return None if variance is None else variance.astype(float)
