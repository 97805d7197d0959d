"""What the detectors that measure distances between features share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.
from numpy.typing import NDArray

from calibrant.posthoc.detectors import Detector, Floats, Predictions, ScoredSet, State
from calibrant.posthoc.onnx_form import (
    Tensor,
    TensorPredictions,
    TensorState,
    defines_onnx_form,
    squared_lengths,
)

Features = NDArray[Any]  # (samples, width)
SHRINKAGE = 1e-4  # of the mean variance, added in every direction
ROWS_AT_A_TIME = 1024


class FeatureDetector(Detector):
    """A detector that reads only `units`: the features, each scaled to a length of 1."""

    needs_features = True

    def fit_features(self, features: Features, labels: NDArray[np.int64]) -> State:
        raise NotImplementedError

    def score_units(self, state: State, units: Floats) -> Floats:
        raise NotImplementedError

    def score_units_in_onnx(self, state: TensorState, units: Tensor) -> Tensor:
        raise NotImplementedError

    def score_features(self, state: State, features: Features) -> Floats:
        return np.concatenate([self.score_units(state, units) for _, units in unit_rows(features)])

    def fit(self, train: Predictions, validation: Predictions) -> State:
        assert train.features is not None
        return self.fit_features(train.features, train.known_labels)

    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        features = scored.predictions.features
        return None if features is None else self.score_features(state, features)

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> "Tensor | None":
        features = predictions.features.double()
        lengths = squared_lengths(features).sqrt()[:, None]
        return self.score_units_in_onnx(state, features / lengths.where(lengths > 0, lengths + 1))

    @property
    def has_onnx_form(self) -> bool:
        return super().has_onnx_form and defines_onnx_form(self, "score_units", FeatureDetector)


def unit_rows(features: Features) -> Iterator[tuple[slice, Floats]]:
    """Yield the features at a length of 1, some rows at a time. A row of zeros stays as it is."""
    for start in range(0, len(features), ROWS_AT_A_TIME):
        rows = slice(start, start + ROWS_AT_A_TIME)
        units = features[rows].astype(np.float64)
        lengths = np.sqrt(np.vecdot(units, units))[:, None]
        yield rows, np.divide(units, lengths, out=units, where=lengths > 0)


def gaussians(features: Features, labels: NDArray[np.int64]) -> dict[str, Floats]:
    """Fit a Gaussian to each class, with one covariance, and return coordinates that whiten it.

    In the coordinates (units − `centre`) @ `axes`, the variance within classes is 1 and all
    covariances are 0. `means` has each class's mean in them. `between` is each axis's variance
    between classes, in rising order.
    """
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    members = scipy.sparse.csc_array((np.ones(len(labels)), (classes, np.arange(len(labels)))))
    width = features.shape[1]
    sums, squares = np.zeros((len(sizes), width)), np.zeros((width, width))
    for rows, units in unit_rows(features):
        sums += members[:, rows] @ units
        squares += units.T @ units
    means, centre = sums / sizes[:, None], sums.sum(axis=0) / len(labels)
    within = (squares - sums.T @ means) / len(labels)
    between = ((means - centre).T * sizes) @ (means - centre) / len(labels)
    # The floor is above the rounding of `within`, which is all that one sample a class leaves.
    ridge = max(SHRINKAGE * np.trace(within) / width, 1e-12)
    spread, axes = scipy.linalg.eigh(between, within + ridge * np.eye(width))
    return {"centre": centre, "axes": axes, "means": (means - centre) @ axes, "between": spread}


def to_nearest_class(points: Floats, means: Floats) -> Floats:
    """The squared distance from each point to the nearest of the means."""
    gaps = points - means[(np.vecdot(means, means) - 2 * points @ means.T).argmin(axis=1)]
    return np.asarray(np.vecdot(gaps, gaps))
