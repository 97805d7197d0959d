"""Temperature scaling (Guo et al., 2017): the T for which softmax(z/T) has the lowest NLL."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

LOWEST, HIGHEST = 0.01, 100.0


@dataclass(frozen=True)
class Temperature:
    """`warning` says why the value should not be trusted, where it should not."""

    value: float
    warning: str | None = None


def fit_temperature(logits: ArrayLike, labels: ArrayLike) -> Temperature:
    """logits: (N, K); labels: (N,).

    The NLL is convex in β = 1/T, with the slope mean(E_softmax(βz)[z] − z_label). Its one root is
    bracketed, so the result depends on no starting point, learning rate or count of steps.
    """
    from scipy.optimize import brentq

    shifted = np.array(logits, dtype=np.float64)
    shifted -= shifted.max(axis=1, keepdims=True)
    targets = np.asarray(labels)
    correct = shifted.argmax(axis=1) == targets
    # A probability of 0 has the logit −inf, and 0·inf is NaN.
    np.maximum(shifted, np.finfo(np.float32).min, out=shifted)
    mean_of_label = shifted[np.arange(len(targets)), targets].mean()

    def slope(log_beta: float) -> float:
        weights = np.exp(math.exp(log_beta) * shifted)
        expected = np.einsum("nk,nk->n", weights, shifted) / weights.sum(axis=1)
        return float(expected.mean() - mean_of_label)

    if not shifted.any():
        return Temperature(1.0, "every prediction is uniform, so no temperature changes it")
    softest, sharpest = -math.log(HIGHEST), -math.log(LOWEST)
    if slope(sharpest) <= 0:
        value = LOWEST
    elif slope(softest) >= 0:
        value = HIGHEST
    else:
        value = math.exp(-brentq(slope, softest, sharpest, xtol=1e-12))
    return Temperature(value, _doubt(value, bool(correct.all()), not correct.any()))


def _doubt(value: float, all_right: bool, all_wrong: bool) -> str | None:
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
