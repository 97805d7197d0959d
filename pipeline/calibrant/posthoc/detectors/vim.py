"""Virtual-logit matching (Wang et al., 2022): α·r − logsumexp(Wh + b).

r is the length of h − o outside the principal subspace of the training features, where the origin
o = −W⁺b is the point at which all logits are 0. α is the mean largest logit over the mean r, on
the training set. The subspace has as many dimensions as in the authors' code.
"""

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.

from calibrant.posthoc.detectors import Detector, Floats, Predictions, ScoredSet, State
from calibrant.posthoc.feature_pieces import in_pieces
from calibrant.posthoc.onnx_form import Tensor, TensorPredictions, TensorState, squared_lengths

# Of the features' length. Where the subspace holds all of them, r is only their rounding.
LEAST_RESIDUAL = 1e-4


class VirtualLogit(Detector):
    needs_head = True

    def fit(self, train: Predictions, validation: Predictions) -> State:
        head = train.head
        assert head is not None
        width = head.weight.shape[1]
        origin = -np.linalg.pinv(head.weight, rtol=1e-6) @ head.bias
        moment = sum((each - origin).T @ (each - origin) for each in in_pieces(train.features))
        outside = np.linalg.eigh(moment)[1][:, : width - principal_dimensions(width)]
        residuals = top_logits = 0.0
        for features in in_pieces(train.features):
            residuals += np.linalg.norm((features - origin) @ outside, axis=1).sum()
            top_logits += head.logits(features).max(axis=1).sum()
        least = LEAST_RESIDUAL * np.sqrt(np.trace(moment) * len(train.logits)) or 1
        # Some losses leave even the largest logit below 0, which would turn the score round.
        alpha = np.array(abs(top_logits) / max(residuals, least))
        state = {"origin": origin, "outside": outside, "alpha": alpha}
        return state | {"weight": head.weight, "bias": head.bias}

    def score(self, state: State, scored: ScoredSet) -> Floats:
        scores = []
        for features in in_pieces(scored.predictions.features):
            residual = np.linalg.norm((features - state["origin"]) @ state["outside"], axis=1)
            logits = features @ state["weight"].T + state["bias"]
            scores.append(state["alpha"] * residual - scipy.special.logsumexp(logits, axis=1))
        return np.concatenate(scores)

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> Tensor:
        features = predictions.features.double()
        residual = squared_lengths((features - state["origin"]) @ state["outside"]).sqrt()
        logits = features @ state["weight"].T + state["bias"]
        return state["alpha"] * residual - logits.logsumexp(1)


def principal_dimensions(width: int) -> int:
    if width >= 2048:
        return 1000
    return 512 if width >= 768 else width // 2
