"""The entropy of the prediction, −Σ p·log p, as its logarithm."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State
from calibrant.posthoc.onnx_form import Tensor, TensorPredictions, TensorState, entropy_in_onnx


class Entropy(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        return scored.softmax.log_entropy

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> "Tensor | None":
        return entropy_in_onnx(predictions.logits).log()
