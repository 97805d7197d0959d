"""Rectified activations (Sun et al., 2021): the energy −logsumexp(W·min(h, c) + b).

c is the 90th percentile of all the training features' values.
"""

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.

from calibrant.posthoc.detectors import Detector, Floats, Predictions, ScoredSet, State
from calibrant.posthoc.feature_pieces import in_pieces
from calibrant.posthoc.onnx_form import Tensor, TensorPredictions, TensorState

PERCENTILE = 90


class ReAct(Detector):
    needs_head = True

    def fit(self, train: Predictions, validation: Predictions) -> State:
        assert train.head is not None
        assert train.features is not None
        ceiling = np.array(np.percentile(train.features, PERCENTILE), np.float64)
        return {"ceiling": ceiling, "weight": train.head.weight, "bias": train.head.bias}

    def score(self, state: State, scored: ScoredSet) -> Floats:
        scores = []
        for features in in_pieces(scored.predictions.features):
            logits = np.minimum(features, state["ceiling"]) @ state["weight"].T + state["bias"]
            scores.append(-scipy.special.logsumexp(logits, axis=1))
        return np.concatenate(scores)

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> Tensor:
        clipped = predictions.features.double().minimum(state["ceiling"])
        return -(clipped @ state["weight"].T + state["bias"]).logsumexp(1)
