"""Dempster-Shafer uncertainty (Sensoy et al., 2018): K/(K + Σ exp z), as its log-odds."""

import math

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State
from calibrant.posthoc.onnx_form import Tensor, TensorPredictions, TensorState


class DempsterShafer(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        log_evidence = scored.softmax.top + scored.softmax.log_total
        return math.log(scored.classes) - log_evidence if scored.has_scale else None

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> "Tensor | None":
        z = predictions.logits
        return math.log(z.shape[1]) - z.logsumexp(1) if predictions.has_scale else None
