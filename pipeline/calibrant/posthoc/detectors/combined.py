"""Fisher's −Σ log p over `energy`, `rmds` and `knn`, for when the kind of OOD input is unknown.

Each p is the share of validation scores that are at least as high. Predictions without a logit
scale have no energy, and combine the other two.
"""

from typing import ClassVar

from calibrant.posthoc.detectors import Detector
from calibrant.posthoc.detectors._fisher import FisherCombination
from calibrant.posthoc.detectors.energy import Energy
from calibrant.posthoc.detectors.knn import NearestNeighbours
from calibrant.posthoc.detectors.rmds import RelativeMahalanobis


class Combined(FisherCombination):
    parts: ClassVar[dict[str, Detector]] = {
        "energy": Energy(),
        "rmds": RelativeMahalanobis(),
        "knn": NearestNeighbours(),
    }
