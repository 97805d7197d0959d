"""The entropy of the prediction, −Σ p·log p, as its logarithm."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet


class Entropy(Detector):
    def score(self, scored: ScoredSet) -> Floats | None:
        return scored.softmax.log_entropy
