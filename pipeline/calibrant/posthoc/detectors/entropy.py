"""The entropy of the prediction, −Σ p·log p, as its logarithm."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State


class Entropy(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        return scored.softmax.log_entropy
