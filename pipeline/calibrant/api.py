"""The public functions. Only `load_export` imports torch; the layers are in `calibrant.nn`.

`logits` is (N, K) and `labels` is (N,) class indices. For probabilities, pass their logarithms.
"""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.summary import all_metrics, classification_metrics
from calibrant.posthoc.calibrators import Fitted
from calibrant.posthoc.detectors import with_ood_scores
from calibrant.storage.predictions import Predictions

if TYPE_CHECKING:
    from calibrant.export.model import ExportedModel

__all__ = [
    "CalibrantError",
    "fit_temperature",
    "full_metrics",
    "load_export",
    "metrics",
    "probabilities",
]


def metrics(
    logits: ArrayLike, labels: ArrayLike, *, temperature: float = 1.0, bins: int = 15
) -> dict[str, Any]:
    """accuracy, nll, brier, ece, mce, ecd and logit_norm, from one pass over the logits."""
    scored = ScoredSet(_scaled(logits, _array(labels), temperature))
    return classification_metrics(scored, _checked_bins(bins))


def full_metrics(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    ood: Mapping[str, ArrayLike] | None = None,
    temperature: float = 1.0,
    bins: int = 15,
) -> dict[str, Any]:
    """All that `calibrant audit --json` prints. `ood` maps each OOD set's name to its logits."""
    test = with_ood_scores(_scaled(logits, _array(labels), temperature))
    if not isinstance(ood, Mapping | None):
        raise CalibrantError("ood maps names to logits, as in ood={'svhn': logits}.")
    outside = {
        name: with_ood_scores(_scaled(each, None, temperature))
        for name, each in (ood or {}).items()
    }
    for name, each in outside.items():
        if each.classes != test.classes:
            raise CalibrantError(f"{name} has {each.classes} classes, and logits {test.classes}.")
    return all_metrics(test, outside, _checked_bins(bins))


def fit_temperature(logits: ArrayLike, labels: ArrayLike) -> float:
    """The T in [0.01, 100] with the lowest NLL. It warns where the value should not be trusted."""
    fitted = Fitted.on(_checked(logits, _array(labels)), "ts")
    if fitted.warning:
        warnings.warn(fitted.warning, stacklevel=2)
    return float(fitted.state["temperature"])


def probabilities(logits: ArrayLike, *, temperature: float = 1.0) -> NDArray[np.float64]:
    """softmax(logits / temperature)."""
    return np.exp(ScoredSet(_scaled(logits, None, temperature)).log_probabilities)


def load_export(
    folder: str | os.PathLike[str], *, device: str | None = None, trust_code: bool = False
) -> "ExportedModel":
    """The model that `calibrant export` wrote. `trust_code` lets its own method files run."""
    from calibrant.export.model import ExportedModel

    return ExportedModel(Path(folder), device, trust_code)


def _scaled(logits: ArrayLike, labels: ArrayLike | None, temperature: float) -> Predictions:
    if not isinstance(temperature, Real) or not 0 < float(temperature) < np.inf:
        raise CalibrantError(f"temperature must be a positive number, not {temperature!r}.")
    return replace(_checked(logits, labels), temperature=float(temperature))


def _checked_bins(bins: int) -> int:
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= 10_000:
        raise CalibrantError(f"bins must be a whole number from 1 to 10,000, not {bins!r}.")
    return int(bins)


def _checked(logits: ArrayLike, labels: ArrayLike | None) -> Predictions:
    values = _array(logits)
    if values.ndim != 2 or not len(values) or values.shape[1] < 2 or values.dtype.kind not in "iuf":
        raise CalibrantError(
            f"logits must be numbers of shape (samples, classes), not {values.dtype} of shape "
            f"{values.shape}."
        )
    if (broken := ~np.isfinite(values.max(axis=1))).any():
        raise CalibrantError(f"logits, row {broken.argmax()}: a value is NaN or infinite.")
    if labels is None:
        return Predictions(values)
    targets = _array(labels)
    if targets.shape != values.shape[:1] or targets.dtype.kind not in "biuf":
        raise CalibrantError(
            f"labels must be {len(values)} class indices, not {targets.dtype} "
            f"of shape {targets.shape}."
        )
    if (wrong := ~np.isin(targets, np.arange(values.shape[1]))).any():
        raise CalibrantError(
            f"labels, row {wrong.argmax()}: {targets[wrong.argmax()]} is no index of "
            f"{values.shape[1]} classes."
        )
    return Predictions(values, labels=targets.astype(np.int64))


def _array(values: Any) -> NDArray[Any]:
    """A torch tensor may be on a GPU, in bfloat16 or part of a graph."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.itemsize < 4 else values
    try:
        return np.asarray(values)
    except ValueError as error:
        raise CalibrantError(
            "every row of the logits, or labels, must be of one length."
        ) from error
