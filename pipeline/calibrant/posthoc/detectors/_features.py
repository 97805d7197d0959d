"""What the detectors that measure distances between features share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from calibrant.posthoc.detectors import Detector, Floats, Predictions, ScoredSet, State

Features = NDArray[Any]  # (samples, width)
SHRINKAGE = 1e-4  # of the mean variance, added in every direction
ROWS_AT_A_TIME = 1024


class FeatureDetector(Detector):
    """It reads nothing but features, each scaled to a length of 1."""

    needs_features = True

    def fit_features(self, features: Features, labels: NDArray[np.int64]) -> State:
        raise NotImplementedError

    def score_units(self, state: State, units: Floats) -> Floats:
        raise NotImplementedError

    def score_features(self, state: State, features: Features) -> Floats:
        return np.concatenate([self.score_units(state, units) for _, units in unit_rows(features)])

    def fit(self, train: Predictions, validation: Predictions) -> State:
        assert train.features is not None
        return self.fit_features(train.features, train.known_labels)

    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        features = scored.predictions.features
        return None if features is None else self.score_features(state, features)


def unit_rows(features: Features) -> Iterator[tuple[slice, Floats]]:
    """Some rows at a time. A row of zeros stays as it is."""
    for start in range(0, len(features), ROWS_AT_A_TIME):
        units = features[rows := slice(start, start + ROWS_AT_A_TIME)].astype(np.float64)
        lengths = np.sqrt(np.vecdot(units, units))[:, None]
        yield rows, np.divide(units, lengths, out=units, where=lengths > 0)


def gaussians(features: Features, labels: NDArray[np.int64]) -> dict[str, Floats]:
    """Coordinates in which the variance within classes is 1 and all covariances are 0.

    `between` is each axis's variance between classes, in rising order, and `means` their centres.
    """
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    members = sparse.csc_array((np.ones(len(labels)), (classes, np.arange(len(labels)))))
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
    spread, axes = linalg.eigh(between, within + ridge * np.eye(width))
    return {"centre": centre, "axes": axes, "means": (means - centre) @ axes, "between": spread}


def to_nearest_class(points: Floats, means: Floats) -> Floats:
    """The squared distance."""
    gaps = points - means[(np.vecdot(means, means) - 2 * points @ means.T).argmin(axis=1)]
    return np.asarray(np.vecdot(gaps, gaps))
