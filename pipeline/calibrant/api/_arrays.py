"""Turns the lists, arrays and tensors that callers of the API pass into checked NumPy arrays.

A wrong shape or a NaN is refused here, by the argument's name, and not deep inside a formula.
"""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import CalibrantError
from calibrant.io.storage.predictions import Predictions

ROUNDING = 0.03  # how far from 1 a row of probabilities may sum
ROWS_LOOKED_AT = 1000
AS_LOGITS = (
    "each row of `logits` sums to 1, as probabilities do, so the results are likely wrong. Pass "
    "numpy.log(probabilities)."
)


def as_array(values: Any) -> NDArray[Any]:
    """Convert to NumPy. A torch tensor may be on a GPU, in bfloat16, or require gradients."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.itemsize < 4 else values
    try:
        return np.asarray(values)
    except ValueError as error:
        raise CalibrantError(
            "every row of the logits, or labels, must be of one length."
        ) from error


def as_predictions(
    logits: ArrayLike, labels: ArrayLike | None, name: str = "logits"
) -> Predictions:
    values = as_array(logits)
    if values.ndim != 2 or not len(values) or values.shape[1] < 2 or values.dtype.kind not in "iuf":
        raise CalibrantError(
            f"{name} must be numbers of shape (samples, classes), not {values.dtype} of shape "
            f"{values.shape}."
        )
    broken = ~np.isfinite(values.max(axis=1))
    if broken.any():
        raise CalibrantError(f"{name}, row {broken.argmax()}: a value is NaN or infinite.")
    some = values[:ROWS_LOOKED_AT]
    if name == "logits" and some.min() >= 0 and (abs(some.sum(axis=1) - 1) < 1e-3).all():
        warnings.warn(AS_LOGITS, stacklevel=4)
    if labels is None:
        return Predictions(values)
    targets = as_array(labels)
    if targets.shape != values.shape[:1] or targets.dtype.kind not in "biuf":
        raise CalibrantError(
            f"labels must be {len(values)} class indices, not {targets.dtype} "
            f"of shape {targets.shape}."
        )
    wrong = ~np.isin(targets, np.arange(values.shape[1]))
    if wrong.any():
        raise CalibrantError(
            f"labels, row {wrong.argmax()}: {targets[wrong.argmax()]} is no index of "
            f"{values.shape[1]} classes."
        )
    return Predictions(values, labels=targets.astype(np.int64))


def as_scaled(logits: ArrayLike, labels: ArrayLike | None, temperature: float) -> Predictions:
    if not isinstance(temperature, Real) or not 0 < float(temperature) < np.inf:
        raise CalibrantError(f"temperature must be a positive number, not {temperature!r}.")
    return replace(as_predictions(logits, labels), temperature=float(temperature))


def as_distributions(values: ArrayLike, name: str) -> NDArray[np.float64]:
    found = as_predictions(values, None, name).logits.astype(np.float64)
    wrong = (found.min(axis=1) < 0) | (abs(found.sum(axis=1) - 1) > ROUNDING)
    if wrong.any():
        raise CalibrantError(
            f"{name}, row {wrong.argmax()}: the values must be at least 0, and sum to 1. For "
            "logits, pass `probabilities(logits)`."
        )
    return found


def as_features(features: ArrayLike) -> NDArray[Any]:
    values = as_array(features)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "iuf":
        raise CalibrantError(
            f"features must be numbers of shape (samples, width), not {values.dtype} of shape "
            f"{values.shape}."
        )
    broken = ~np.isfinite(values).all(axis=1)
    if broken.any():
        raise CalibrantError(f"features, row {broken.argmax()}: a value is NaN or infinite.")
    return values
