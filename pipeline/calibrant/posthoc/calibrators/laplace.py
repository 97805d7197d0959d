"""The Laplace approximation of the last layer, Kronecker-factored (Daxberger et al., 2021).

A is the mean of hhᵀ over the training features, with eigenpairs (a_j, v_j). B is the sum of
diag(p) − ppᵀ over the training set, with eigenpairs (b_i, u_i). Then, with the prior's precision λ,

    variance of logit k = Σ_ij u_ik²·(v_jᵀh)²/(a_j·b_i + λ) + Σ_i u_ik²/(b_i + λ)
    logit k ← logit k/√(1 + π·variance/8)

The second sum is the bias, which has a block of its own. λ maximises the marginal likelihood, so
validation data plays no part.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.
from numpy.typing import ArrayLike

from calibrant.metrics.softmax import Floats, log_softmax
from calibrant.posthoc.calibrators import Calibrator, Predictions, State
from calibrant.posthoc.feature_pieces import in_pieces
from calibrant.posthoc.onnx_form import TensorPredictions, TensorState

LOWEST_PRECISION, HIGHEST_PRECISION = 1e-8, 1e12


class Laplace(Calibrator):
    title = "the Laplace approximation"
    needs_head = True
    fits_validation = False

    def fit_on_features(self, train: Predictions, validation: Predictions) -> dict[str, ArrayLike]:
        head, count = train.head, len(train.logits)
        assert head is not None
        classes, width = head.weight.shape
        of_features, of_classes = np.zeros((width, width)), np.zeros((classes, classes))
        for features in in_pieces(train.features):
            p = np.exp(log_softmax(head.logits(features)))
            of_features += features.T @ features
            of_classes += np.diag(p.sum(axis=0)) - p.T @ p
        a, v = np.linalg.eigh(of_features / count)
        # Of a large training set only a part has features, and B is a sum over all of it.
        b, u = np.linalg.eigh(of_classes * head.trained_on / count)
        # The bias is the weight of one more feature, which is always 1.
        curvatures = np.outer(np.append(a.clip(min=0), 1), b.clip(min=0))
        precision = best_precision(curvatures, np.sum(head.weight**2) + np.sum(head.bias**2))
        variances = (1 / (curvatures + precision)) @ (u**2).T
        return {
            "axes": v,
            "along_axes": variances[:-1],
            "of_bias": variances[-1],
            "precision": precision,
        }

    def apply(self, state: State, predictions: Predictions) -> Predictions:
        shrink = np.concatenate([_shrink(state, each) for each in in_pieces(predictions.features)])
        return replace(predictions, logits=predictions.logits / shrink)

    def apply_in_onnx(
        self, state: TensorState, predictions: TensorPredictions
    ) -> TensorPredictions:
        shrink = _shrink(state, predictions.features.double())
        return replace(predictions, logits=predictions.logits / shrink)


def _shrink(state: Any, features: Any) -> Any:
    """√(1 + π·variance/8), (m, K), for arrays and for tensors."""
    along = features @ state["axes"]
    variance = (along * along) @ state["along_axes"] + state["of_bias"]
    return (1 + math.pi / 8 * variance) ** 0.5


def best_precision(curvatures: Floats, squared_norm: float) -> float:
    """The λ at which the marginal likelihood is flat: λ·‖θ‖² = Σ c/(c + λ), over the curvatures c.

    The left side rises and the right side falls, so there is one root at most.
    """

    def surplus(log_precision: float) -> float:
        precision = math.exp(log_precision)
        return float(precision * squared_norm - (curvatures / (curvatures + precision)).sum())

    low, high = math.log(LOWEST_PRECISION), math.log(HIGHEST_PRECISION)
    if surplus(high) <= 0:
        return HIGHEST_PRECISION
    if surplus(low) >= 0:
        return LOWEST_PRECISION
    return math.exp(scipy.optimize.brentq(surplus, low, high))
