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
        # Ten copies of one sample would have that sample for their mean.
        _, distinct = np.unique(features, axis=0, return_index=True)
        if len(distinct) < FEWEST_MEMBERS:
            raise CalibrantError(
                f"a detector of centres takes {FEWEST_MEMBERS} different training samples, and "
                f"there are {len(distinct)}. Choose another detector, such as entropy."
            )
        pieces = unit_rows(features[distinct])
        units = np.concatenate([each.astype(np.float32) for _, each in pieces])
        most = 2 * max(FEWEST_MEMBERS, math.ceil(len(units) / MOST_CENTRES)) - 1
        centres = []
        for rows in _large_enough(np.asarray(labels)[distinct]):
            centres += [units[rows[near]].mean(0) for near in neighbourhoods(units[rows], most)]
        found = np.array(centres)
        found /= np.linalg.norm(found, axis=1, keepdims=True).clip(1e-20)
        return {"train": found, "half_squares": np.vecdot(found, found) / 2, "k": np.array(1)}


def _large_enough(labels: NDArray[np.int64]) -> list[NDArray[np.intp]]:
    """The rows of each class. Classes that are too small for a centre are pooled."""
    sizes = np.unique(labels, return_counts=True)[1]
    classes = sorted(np.split(np.argsort(labels, kind="stable"), sizes.cumsum()[:-1]), key=len)
    small = sum(len(each) < FEWEST_MEMBERS for each in classes)
    if 0 < sum(map(len, classes[:small])) < FEWEST_MEMBERS:
        small += 1
    return [np.concatenate(classes[:small]), *classes[small:]] if small else classes
