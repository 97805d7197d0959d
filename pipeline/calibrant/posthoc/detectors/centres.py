"""The distance to the nearest centre of training features, all at a length of 1.

It stands in for `knn` where the training samples are private. Each centre is the mean of at least
ten different features that lie near each other, so the state holds no single sample's. Their number
is bounded, and so is the time that a score takes.
"""

import math

import numpy as np
from numpy.typing import NDArray

from calibrant.data.neighbourhoods import neighbourhoods
from calibrant.errors import CalibrantError
from calibrant.posthoc.detectors import State
from calibrant.posthoc.detectors._features import Features, unit_rows
from calibrant.posthoc.detectors.knn import NearestNeighbours

FEWEST_MEMBERS = 10
MOST_CENTRES = 2000  # beyond one for each class


class NearestCentre(NearestNeighbours):
    def fit_features(self, features: Features, labels: NDArray[np.int64]) -> State:
        distinct = distinct_rows(features)
        return fit_centres(features[distinct], np.asarray(labels)[distinct])


def distinct_rows(features: Features) -> NDArray[np.intp]:
    """One row for each different feature. The mean of ten copies of a sample is that sample."""
    return np.unique(features, axis=0, return_index=True)[1]


def fit_centres(features: Features, labels: NDArray[np.int64]) -> State:
    """Return the state of `knn` with centres in place of samples. No two features may be equal."""
    if len(features) < FEWEST_MEMBERS:
        raise CalibrantError(
            f"a detector of centres takes {FEWEST_MEMBERS} different training samples, and "
            f"there are {len(features)}. Choose another detector, such as entropy."
        )
    units = np.concatenate([each.astype(np.float32) for _, each in unit_rows(features)])
    most_members = 2 * max(FEWEST_MEMBERS, math.ceil(len(units) / MOST_CENTRES)) - 1
    means = []
    for rows in _rows_by_class(labels):
        means += [units[rows[near]].mean(0) for near in neighbourhoods(units[rows], most_members)]
    centres = np.array(means)
    centres /= np.linalg.norm(centres, axis=1, keepdims=True).clip(1e-20)
    return {"train": centres, "half_squares": np.vecdot(centres, centres) / 2, "k": np.array(1)}


def _rows_by_class(labels: NDArray[np.int64]) -> list[NDArray[np.intp]]:
    """The rows of each class. Classes that are too small for a centre are pooled."""
    sizes = np.unique(labels, return_counts=True)[1]
    classes = sorted(np.split(np.argsort(labels, kind="stable"), sizes.cumsum()[:-1]), key=len)
    small = sum(len(each) < FEWEST_MEMBERS for each in classes)
    if 0 < sum(map(len, classes[:small])) < FEWEST_MEMBERS:
        # Even pooled they are too few, so the next class joins them.
        small += 1
    return [np.concatenate(classes[:small]), *classes[small:]] if small else classes
