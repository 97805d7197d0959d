"""The top probability p (Hendrycks and Gimpel, 2017), as log((1 − p)/p)."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State
from calibrant.posthoc.onnx_form import Tensor, TensorPredictions, TensorState


class MaxProbability(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        return scored.doubt

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> "Tensor | None":
        import torch

        z = predictions.logits
        top_two = z.topk(2, dim=1).values
        # 1 − p is summed over the other classes, since p may have rounded to 1. The top class is
        # put so far below the second that it adds nothing to their sum.
        is_top = torch.arange(z.shape[1]) == z.argmax(1)[:, None]
        others = torch.where(is_top, top_two[:, 1:] - 1000, z)
        return others.logsumexp(1) - top_two[:, 0]
