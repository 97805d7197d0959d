"""The API's function that fits an out-of-distribution detector to an array of features."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.api._arrays import as_array, as_features
from calibrant.errors import CalibrantError
from calibrant.posthoc.calibrators import State
from calibrant.posthoc.detectors import detectors

if TYPE_CHECKING:
    from calibrant.posthoc.detectors._features import FeatureDetector


class FittedDetector:
    """A detector with its state, as `fit_detector` returns it."""

    def __init__(self, detector: "FeatureDetector", state: State, width: int) -> None:
        self._detector, self._state, self._width = detector, state, width

    def score(self, features: ArrayLike) -> NDArray[np.float64]:
        """Return a score for each row, which is higher for a less familiar sample."""
        values = as_features(features)
        width = values.shape[1]
        if width != self._width:
            raise CalibrantError(f"features has {width} columns, and the fit had {self._width}.")
        return self._detector.score_features(self._state, values)


def fit_detector(name: str, features: ArrayLike, labels: ArrayLike) -> FittedDetector:
    """Fit a detector on training samples. `features` is (N, D), the last layer's inputs."""
    from calibrant.posthoc.detectors._features import FeatureDetector

    known = {k: each for k, each in detectors().items() if isinstance(each, FeatureDetector)}
    if name not in known:
        raise CalibrantError(f"name must be one of {', '.join(known)}, not {name!r}.")
    values, targets = as_features(features), as_array(labels)
    if targets.shape != values.shape[:1]:
        raise CalibrantError(f"labels must be {len(values)} classes, not of shape {targets.shape}.")
    return FittedDetector(known[name], known[name].fit_features(values, targets), values.shape[1])
