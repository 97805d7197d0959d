"""Temperature scaling (Guo et al., 2017): the T for which softmax(z/T) has the lowest NLL."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.metrics.softmax import IMPOSSIBLE, Floats, pieces, top_classes
from calibrant.posthoc.calibrators import Calibrator, Predictions, State
from calibrant.posthoc.onnx_form import TensorPredictions, TensorState

LOWEST, HIGHEST = 0.01, 100.0
TOLERANCE = 1e-6  # of the last Newton step, which leaves an error of about its square
SAMPLES_FOR_A_START = 2000


class TemperatureScaling(Calibrator):
    title = "temperature scaling"
    changes_class = False

    def fit(self, validation: Predictions) -> dict[str, ArrayLike]:
        found = fit_temperature(validation.logits, validation.known_labels)
        if found.warning:
            return {"temperature": found.value, "warning": found.warning}
        return {"temperature": found.value}

    def apply(self, state: State, predictions: Predictions) -> Predictions:
        return replace(predictions, temperature=float(state["temperature"]))

    def apply_in_onnx(
        self, state: TensorState, predictions: TensorPredictions
    ) -> TensorPredictions:
        return replace(predictions, logits=predictions.logits / state["temperature"])


@dataclass(frozen=True)
class Temperature:
    """`warning` says why the value should not be trusted, where it should not."""

    value: float
    warning: str | None = None


def fit_temperature(logits: ArrayLike, labels: ArrayLike) -> Temperature:
    """Find the temperature with the lowest NLL, for logits (N, K) and labels (N,).

    The NLL is convex in β = 1/T, with the slope mean(E_softmax(βz)[z] − z_label). Its one root is
    bracketed, so the result depends on no starting point, learning rate or count of steps.
    """
    values, targets = np.asarray(logits), np.asarray(labels)
    correct = top_classes(values) == targets
    top = values.max(axis=1).astype(np.float64)
    shortfall = top - values[np.arange(len(targets)), targets]
    possible = np.isfinite(shortfall)
    if not possible.all():
        # Their loss is infinite at every temperature, so they have no say in it.
        rest = Temperature(1.0)
        if possible.any():
            rest = fit_temperature(values[possible], targets[possible])
        left_out = f"{(~possible).sum():,} samples whose label has a probability of 0 are left out"
        return Temperature(rest.value, rest.warning or left_out)
    if not shortfall.any() and (values.min(axis=1) == top).all():
        return Temperature(1.0, "every prediction is uniform, so no temperature changes it")
    value = _solve(values, top, shortfall)
    return Temperature(value, _warning(value, bool(correct.all()), not correct.any()))


def _solve(logits: NDArray[Any], top: Floats, shortfall: Floats) -> float:
    """Find the temperature by Newton's method in log β, bisecting where that converges faster.

    `top` is each sample's largest logit, and `shortfall` how far its label's logit lies below it.
    """
    if not shortfall.any():
        return LOWEST
    softest, sharpest = -math.log(HIGHEST), -math.log(LOWEST)
    low, high, untried = softest, sharpest, {softest, sharpest}
    at, last_step = 0.0, math.inf
    stride = len(logits) // SAMPLES_FOR_A_START
    if stride > 1:
        # The solution for a subset of the samples is a cheap and close start.
        at = -math.log(_solve(logits[::stride], top[::stride], shortfall[::stride]))
    while high - low > TOLERANCE**2:
        untried.discard(at)
        mean, variance = _moments(logits, top, math.exp(at))
        slope = mean + float(shortfall.mean())
        low, high = (low, at) if slope > 0 else (at, high)
        step = -slope / (math.exp(at) * variance) if variance > 0 else math.inf
        if abs(step) < TOLERANCE and low <= at + step <= high:
            return math.exp(-at - step)
        if not (low < at + step < high and abs(step) < last_step / 2):
            end = low if slope > 0 else high
            target = end if end in untried else (low + high) / 2
            at, last_step = target, abs(target - at)
        else:
            at, last_step = at + step, abs(step)
    # A bound is returned exactly, so that the caller can recognise it.
    return {softest: HIGHEST, sharpest: LOWEST}.get(at, math.exp(-at))


def _moments(logits: NDArray[Any], top: Floats, beta: float) -> tuple[float, float]:
    """The mean and variance of z − max z under softmax(βz), averaged over the samples."""
    total, first, second = np.empty((3, len(logits)))
    for rows, z in pieces(logits):
        z -= top[rows, None]
        np.maximum(z, IMPOSSIBLE, out=z)
        weights = beta * z
        np.exp(weights, out=weights)
        total[rows] = weights.sum(axis=1)
        weights *= z
        first[rows] = weights.sum(axis=1)
        second[rows] = np.vecdot(weights, z)
    means = first / total
    return float(means.mean()), float((second / total - means**2).mean())


def _warning(value: float, all_right: bool, all_wrong: bool) -> str | None:
    if all_right:
        return (
            f"every validation sample is right, so the temperature fell to {value:g} and means "
            "little; use a larger validation set"
        )
    if all_wrong:
        return "every validation sample is wrong, so the temperature means little; check the labels"
    if value in (LOWEST, HIGHEST):
        return f"the temperature stopped at its bound, {value:g}"
    return None
