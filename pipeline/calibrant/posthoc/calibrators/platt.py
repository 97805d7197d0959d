"""Platt scaling (Platt, 1999): P(class 1) = sigmoid(a + b·s), where s is the model's log-odds."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from calibrant.metrics.softmax import Floats
from calibrant.posthoc.calibrators import Calibrator, Predictions, State
from calibrant.posthoc.onnx_form import LOG_OF_ZERO, TensorPredictions, TensorState

TOLERANCE = 1e-10  # of the gradient


class PlattScaling(Calibrator):
    title = "Platt scaling"
    most_classes = 2
    takes_top_labels = True

    def fit(self, validation: Predictions) -> dict[str, ArrayLike]:
        labels, finite = validation.known_labels, _log_odds(validation, 0)
        # A probability of exactly 0 or 1 counts as the surest of the others.
        surest = max(float(np.abs(finite).max()), np.log(len(labels) + 1))
        odds, targets = _log_odds(validation, surest), labels.astype(np.float64)
        state: dict[str, ArrayLike] = {"surest": surest}
        first, second = odds[labels == 0], odds[labels == 1]
        if _are_separable(first, second):
            targets = np.where(labels, 1 - 1 / (second.size + 2), 1 / (first.size + 2))
            state["warning"] = (
                "one threshold separates the validation samples, so the fit rests on Platt's "
                "softened labels; use a larger validation set"
            )
        state["intercept"], state["slope"], converged = _regress(odds, targets)
        return state if converged else state | {"warning": "the fit did not converge"}

    def apply(self, state: State, predictions: Predictions) -> Predictions:
        odds = state["intercept"] + state["slope"] * _log_odds(predictions, float(state["surest"]))
        logits = log_expit(np.column_stack([-odds, odds]))
        return replace(predictions, logits=logits, kind="log_probabilities")

    def apply_in_onnx(
        self, state: TensorState, predictions: TensorPredictions
    ) -> TensorPredictions:
        import torch

        given = predictions.logits[:, 1] - predictions.logits[:, 0]
        given = torch.where(given.abs() > -LOG_OF_ZERO / 2, given.sign() * state["surest"], given)
        odds = state["intercept"] + state["slope"] * given
        logits = torch.stack([0 * odds, odds], dim=1).log_softmax(1)
        return replace(predictions, logits=logits, kind="log_probabilities")


def _log_odds(predictions: Predictions, surest: float) -> Floats:
    odds: Floats = np.diff(predictions.logits.astype(np.float64))[:, 0]
    return np.nan_to_num(odds, posinf=surest, neginf=-surest)


def _are_separable(first: Floats, second: Floats) -> bool:
    """Whether one threshold splits the two classes' scores. The likelihood then has no maximum."""
    if not (first.size and second.size):
        return True
    return (first.max() <= second.min()) != (second.max() <= first.min())


def _regress(odds: Floats, targets: Floats) -> tuple[float, float, bool]:
    """Fit a logistic regression. Return its intercept, its slope, and whether it converged."""
    centre, spread = odds.mean(), odds.std() if np.ptp(odds) else np.inf
    inputs = np.column_stack([np.ones(len(odds)), (odds - centre) / spread])

    def loss(weights: Floats) -> tuple[float, Floats]:
        z = inputs @ weights
        value = float(np.mean(np.logaddexp(0, z) - targets * z))
        return value, (expit(z) - targets) @ inputs / len(z)

    def curvature(weights: Floats) -> Floats:
        z = inputs @ weights
        return np.asarray(inputs.T * (expit(z) * expit(-z)) @ inputs / len(z))

    found = minimize(loss, [0, 0], jac=True, hess=curvature, method="trust-ncg", tol=TOLERANCE)
    slope = found.x[1] / spread
    return found.x[0] - slope * centre, slope, np.abs(found.jac).max() < TOLERANCE**0.5
