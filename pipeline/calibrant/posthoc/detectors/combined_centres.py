"""`combined` with `centres` in place of `knn`, so that it stores no single sample's features."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from calibrant.posthoc.detectors import Detector, Predictions, State
from calibrant.posthoc.detectors.centres import NearestCentre
from calibrant.posthoc.detectors.combined import Combined
from calibrant.posthoc.detectors.energy import Energy
from calibrant.posthoc.detectors.rmds import RelativeMahalanobis

FEWEST_FOR_A_CLASS_MEAN = 5


class CombinedCentres(Combined):
    parts: ClassVar[dict[str, Detector]] = {
        "energy": Energy(),
        "rmds": RelativeMahalanobis(),
        "centres": NearestCentre(),
    }

    def fit(self, train: Predictions, validation: Predictions) -> State:
        """`rmds` stores each class's mean, which would give the samples of a tiny class away."""
        assert train.features is not None
        labels = train.known_labels
        _, distinct = np.unique(train.features, axis=0, return_index=True)
        sizes = np.bincount(labels[distinct], minlength=labels.max() + 1)
        if sizes[labels].min() < FEWEST_FOR_A_CLASS_MEAN:
            # They count as the smallest class that is large enough, or else all as one.
            host = np.where(sizes >= FEWEST_FOR_A_CLASS_MEAN, sizes, len(labels) + 1).argmin()
            labels = np.where(sizes[labels] < FEWEST_FOR_A_CLASS_MEAN, host, labels)
        return super().fit(replace(train, labels=labels), validation)
