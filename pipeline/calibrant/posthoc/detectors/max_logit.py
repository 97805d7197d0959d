"""The largest logit (Hendrycks et al., 2022): −max z."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State
from calibrant.posthoc.onnx_form import Tensor, TensorPredictions, TensorState


class MaxLogit(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        return -scored.softmax.top if scored.has_scale else None

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> "Tensor | None":
        return -predictions.logits.amax(1) if predictions.has_scale else None
