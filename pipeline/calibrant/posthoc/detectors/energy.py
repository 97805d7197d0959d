"""Energy (Liu et al., 2020): −logsumexp z."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State
from calibrant.posthoc.onnx_form import Tensor, TensorPredictions, TensorState


class Energy(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        return -(scored.softmax.top + scored.softmax.log_total) if scored.has_scale else None

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> "Tensor | None":
        return -predictions.logits.logsumexp(1) if predictions.has_scale else None
