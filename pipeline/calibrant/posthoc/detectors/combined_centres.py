"""`combined` with `centres` in place of `knn`, so that it stores no single sample's features."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from calibrant.posthoc.detectors import Detector, Predictions, State
from calibrant.posthoc.detectors._fisher import FisherCombination
from calibrant.posthoc.detectors.centres import NearestCentre, distinct_rows, fit_centres
from calibrant.posthoc.detectors.energy import Energy
from calibrant.posthoc.detectors.rmds import RelativeMahalanobis

FEWEST_FOR_A_CLASS_MEAN = 5


class CombinedCentres(FisherCombination):
    parts: ClassVar[dict[str, Detector]] = {
        "energy": Energy(),
        "rmds": RelativeMahalanobis(),
        "centres": NearestCentre(),
    }

    def fit(self, train: Predictions, validation: Predictions) -> State:
        assert train.features is not None
        distinct = distinct_rows(train.features)
        labels = _without_tiny_classes(train.known_labels, distinct)
        states = {
            "energy": {},
            "rmds": self.parts["rmds"].fit(replace(train, labels=labels), validation),
            "centres": fit_centres(train.features[distinct], labels[distinct]),
        }
        return self.joined_state(states, validation)


def _without_tiny_classes(
    labels: NDArray[np.int64], distinct: NDArray[np.intp]
) -> NDArray[np.int64]:
    """Relabel the samples of tiny classes, whose mean in `rmds`'s state would give them away.

    They join the smallest class that is large enough. If there is none, all become one class.
    """
    sizes = np.bincount(labels[distinct], minlength=labels.max() + 1)
    is_large = sizes >= FEWEST_FOR_A_CLASS_MEAN
    host = np.where(is_large, sizes, len(labels) + 1).argmin()
    return np.where(is_large[labels], labels, host)
