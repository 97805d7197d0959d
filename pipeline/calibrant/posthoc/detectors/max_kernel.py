"""The kernel to the nearest class (van Amersfoort et al., 2020): −max log K."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State
from calibrant.posthoc.onnx_form import Tensor, TensorPredictions, TensorState


class MaxKernel(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        return -scored.softmax.top if scored.predictions.kind == "log_kernels" else None

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> "Tensor | None":
        return -predictions.logits.amax(1) if predictions.kind == "log_kernels" else None
