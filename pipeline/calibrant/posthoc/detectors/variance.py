"""The predictive variance of a Gaussian process (Liu et al., 2020)."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State
from calibrant.posthoc.onnx_form import Tensor, TensorPredictions, TensorState


class Variance(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        variance = scored.predictions.variance
        return None if variance is None else variance.astype(float)

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> "Tensor | None":
        return None if predictions.variance is None else predictions.variance.double()
