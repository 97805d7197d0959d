"""What `svs` and `sms` share: a penalised linear correction after temperature scaling.

The correction reads x, the logarithm of the scaled probabilities. They are first mixed with the
uniform distribution, at a weight of 1/(n + 1) for n validation samples, so that x is bounded.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from calibrant.metrics.softmax import Floats, pieces
from calibrant.posthoc.calibrators import Calibrator, Predictions, State
from calibrant.posthoc.calibrators.ts import fit_temperature
from calibrant.posthoc.onnx_form import TensorPredictions, TensorState

MOST_STEPS = 2000
TOLERANCE = 1e-8  # of the objective, as its gradient and curvature estimate it
ROWS_AT_A_TIME = 1024
FEWEST_CLASSES_FOR_THREADS = 300


class StructuredScaling(Calibrator):
    """`weights` is the diagonal of D, or all of it, and the result is softmax(x + Dx + bias)."""

    def penalties(self, classes: int) -> Floats:
        """The coefficient of each weight's square in the loss, times n, in the weights' shape."""
        raise NotImplementedError

    def fit(self, validation: Predictions) -> dict[str, ArrayLike]:
        labels, (samples, classes) = validation.known_labels, validation.logits.shape
        scaling, share = fit_temperature(validation.logits, labels), 1 / (samples + 1)
        inputs = np.empty((samples, classes))
        for rows, z in pieces(validation.logits):
            inputs[rows] = _bounded(z, scaling.value, share)
        # On small products, the idle threads of NumPy's and SciPy's BLAS only hold each other up.
        with threadpool_limits(1 if classes < FEWEST_CLASSES_FOR_THREADS else None):
            weights, bias, failure = _solve(_Problem(inputs, labels, self.penalties(classes)))
        state: dict[str, ArrayLike] = {"temperature": scaling.value, "share": share}
        state |= {"weights": weights, "bias": bias}
        if warning := failure or scaling.warning:
            state["warning"] = warning
        return state

    def apply(self, state: State, predictions: Predictions) -> Predictions:
        result = np.empty(predictions.logits.shape, np.result_type(predictions.logits, np.float32))
        for rows, z in pieces(predictions.logits):
            x = _bounded(z, float(state["temperature"]), float(state["share"]))
            scores = _corrected(x, state["weights"], state["bias"])
            result[rows] = scores - _softmax(scores)[1][:, None]
        return replace(predictions, logits=result, kind="log_probabilities")

    def apply_in_onnx(
        self, state: TensorState, predictions: TensorPredictions
    ) -> TensorPredictions:
        share, weights = state["share"], state["weights"]
        scaled = (predictions.logits / state["temperature"]).softmax(1)
        x = ((1 - share) * scaled + share / scaled.shape[1]).log()
        correction = x * weights if weights.ndim == 1 else x @ weights.T
        logits = (x + correction + state["bias"]).log_softmax(1)
        return replace(predictions, logits=logits, kind="log_probabilities")


def _bounded(logits: Floats, temperature: float, share: float) -> Floats:
    return np.log((1 - share) * _softmax(logits / temperature)[0] + share / logits.shape[1])


def _corrected(x: Floats, weights: Floats, bias: Floats) -> Floats:
    scores = x * weights if weights.ndim == 1 else (weights @ x.T).T
    scores += x
    scores += bias
    return scores


def _softmax(scores: Floats) -> tuple[Floats, Floats]:
    """Return the softmax and each row's logsumexp, which share their exponentials."""
    top = scores.max(axis=1)
    chances = scores - top[:, None]
    total = np.exp(chances, out=chances).sum(axis=1)
    chances /= total[:, None]
    return chances, top + np.log(total)


class _Problem:
    """The objective. Its parameters have a row for each class: the weights, and last the bias."""

    def __init__(self, inputs: Floats, labels: NDArray[np.int64], penalties: Floats) -> None:
        samples, classes = inputs.shape
        cuts = range(ROWS_AT_A_TIME, samples, ROWS_AT_A_TIME)
        self._labels, self._exact = np.split(labels, cuts), np.split(inputs, cuts)
        # Class by class in memory, so that sums over a few classes are vectorised too.
        self._rough: list[Any] = [np.asfortranarray(x, np.float32) for x in self._exact]
        self._samples, self._is_matrix = samples, penalties.ndim == 2
        self.penalties = np.column_stack([penalties, np.full(classes, classes)]) / samples

    def unpacked(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return the weights and the bias, after shifting the parameters to their least penalty.

        Adding the same row to every class's parameters changes no probability. A solver would need
        hundreds of steps to find the best such shift, since only the penalty tells them apart.
        """
        offset = np.average(parameters, axis=0, weights=self.penalties)
        if not self._is_matrix:
            # Each weight then multiplies another input, so only the bias can be shifted.
            offset[0] = 0
        parameters -= offset
        return parameters[:, :-1] if self._is_matrix else parameters[:, 0], parameters[:, -1]

    def value_and_gradient(self, parameters: Floats, rough: bool) -> tuple[float, Floats]:
        """If `rough`, each sample's share is computed in float32."""
        blocks = self._rough if rough else self._exact
        weights, bias = (each.astype(blocks[0].dtype) for each in self.unpacked(parameters))
        loss, gradient = np.sum(self.penalties * parameters**2), 2 * self.penalties * parameters
        for x, labels in zip(blocks, self._labels, strict=True):
            scores, label = _corrected(x, weights, bias), (np.arange(len(x)), labels)
            errors, totals = _softmax(scores)
            loss += (totals - scores[label]).sum(dtype=np.float64) / self._samples
            errors[label] -= 1
            gradient += self._mean(errors, x)
        return float(loss), gradient

    def curvature(self) -> tuple[Floats, Floats]:
        """Each row's Hessian at the start is about diag(d) + m·mᵀ. This returns d and m."""
        first, second = np.zeros((2, *self.penalties.shape))
        for x in self._rough:
            chances = np.exp(x)
            spread = chances * (1 - chances)
            first += self._mean(spread, x)
            second += self._mean(spread, x**2)
        means = first / np.sqrt(first[:, -1:])
        return np.maximum(second - means**2, 0) + 2 * self.penalties, means

    def _mean(self, by_class: Floats, x: Floats) -> Floats:
        """The share of these samples in the mean of `by_class` times each parameter's input."""
        weights = by_class.T @ x if self._is_matrix else np.einsum("ik,ik->k", by_class, x)
        return np.column_stack([weights, by_class.sum(axis=0)]) / self._samples


def _solve(problem: _Problem) -> tuple[Floats, Floats, str]:
    """Return the best weights and bias, and a warning that is empty if the solver converged.

    It runs L-BFGS, in coordinates in which the curvature is about 1 in every direction.
    float32 gets near the optimum at a third of the cost. float64 then checks it, or goes on.
    """
    diagonal, means = problem.curvature()
    scale = diagonal**-0.5
    steep = scale * means
    lengths = np.linalg.norm(steep, axis=1, keepdims=True)
    shrink = (1 - (1 + lengths**2) ** -0.5) / lengths**2

    def flattened(rows: Floats) -> Floats:
        rows = rows.reshape(scale.shape)
        return np.asarray(rows - shrink * np.vecdot(rows, steep)[:, None] * steep)

    def objective(point: Floats, rough: bool) -> tuple[float, Floats]:
        loss, gradient = problem.value_and_gradient(scale * flattened(point), rough)
        slope = flattened(scale * gradient).ravel()
        # What is left to gain is about half the slope's square. At a slope of 0 the solver stops.
        tolerance = TOLERANCE / 2 if rough else TOLERANCE
        if slope @ slope / 2 <= tolerance:
            return loss, np.zeros_like(slope)
        return loss, slope

    point = np.zeros(scale.size)
    options = {"maxiter": MOST_STEPS, "ftol": TOLERANCE / 10, "gtol": 0}
    for rough in (True, False):
        found = minimize(objective, point, (rough,), "L-BFGS-B", jac=True, options=options)
        point = found.x
    failure = "" if found.success else f"the fit had not converged after {found.nit:,} steps"
    return *problem.unpacked(scale * flattened(point)), failure
