"""Computes the heat maps of uncertainty for a study of 2-D points, and the points drawn on them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from calibrant.analysis.results import Plane
from calibrant.io.storage.layout import GRID, ood_set
from calibrant.io.storage.predictions import Predictions
from calibrant.metrics.scored_set import ScoredSet

POINTS_SHOWN = 400
Load = Callable[[str], Predictions]


def heat_map(load: Load) -> list[list[float]]:
    """One model's uncertainty at each point of a square grid, from 0 to 1.

    It is the entropy divided by log K. For a model whose outputs are kernels, it is 1 − the
    largest.
    """
    grid = ScoredSet(load(GRID))
    if grid.predictions.kind == "log_kernels":
        uncertainty = 1 - np.exp(grid.softmax.top)
    else:
        uncertainty = grid.entropy / math.log(grid.classes)
    side = math.isqrt(len(uncertainty))
    rows: list[list[float]] = uncertainty.reshape(side, -1).round(3).tolist()
    return rows


def plane(load: Load, ood: list[str]) -> Plane:
    def points(name: str) -> Any:
        return np.asarray(load(name).points, dtype=np.float64).round(3)

    (left, bottom), (right, top) = points(GRID)[[0, -1]].tolist()
    return Plane(
        extent=[left, right, bottom, top],
        points=points("test")[:POINTS_SHOWN].tolist(),
        labels=load("test").known_labels[:POINTS_SHOWN].tolist(),
        ood={name: points(ood_set(name))[:POINTS_SHOWN].tolist() for name in ood},
    )
