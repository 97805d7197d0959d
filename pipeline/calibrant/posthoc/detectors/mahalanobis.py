"""Mahalanobis++ (Müller and Hein, 2025): the least (u − μ)ᵀΣ⁻¹(u − μ) over the classes' means.

u is the feature at a length of 1, and Σ the covariance within classes.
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


class Mahalanobis(FeatureDetector):
    def fit_features(self, features: Features, labels: NDArray[np.int64]) -> State:
        return gaussians(features, labels)

    def score_units(self, state: State, units: Floats) -> Floats:
        return to_nearest_class((units - state["centre"]) @ state["axes"], state["means"])

    def score_units_in_onnx(self, state: TensorState, units: Tensor) -> Tensor:
        return to_nearest_in_onnx((units - state["centre"]) @ state["axes"], state["means"])
