"""The relative Mahalanobis distance (Ren et al., 2021).

It is `mahalanobis`, minus the same distance under one Gaussian over all training features.
"""

import numpy as np
from numpy.typing import NDArray

from calibrant.posthoc.detectors import Floats, State
from calibrant.posthoc.detectors._features import (
    FeatureDetector,
    Features,
    gaussians,
    to_nearest_class,
)
from calibrant.posthoc.onnx_form import Tensor, TensorState, to_nearest_in_onnx


class RelativeMahalanobis(FeatureDetector):
    def fit_features(self, features: Features, labels: NDArray[np.int64]) -> State:
        found = gaussians(features, labels)
        # On an axis along which the classes do not differ, the two distances cancel.
        classes = len(found["means"])
        return found | {name: found[name][..., -classes:] for name in ("axes", "means", "between")}

    def score_units(self, state: State, units: Floats) -> Floats:
        points = (units - state["centre"]) @ state["axes"]
        overall = points**2 @ (1 / (1 + state["between"].clip(0)))
        return np.asarray(to_nearest_class(points, state["means"]) - overall)

    def score_units_in_onnx(self, state: TensorState, units: Tensor) -> Tensor:
        points = (units - state["centre"]) @ state["axes"]
        overall: Tensor = (points * points / (1 + state["between"].clamp(min=0))).sum(1)
        return to_nearest_in_onnx(points, state["means"]) - overall
