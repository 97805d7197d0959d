"""Cuts many points into small sets of near ones, so that no search has to compare all pairs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

POINTS_FOR_A_DIRECTION = 500
POWER_STEPS = 8


def neighbourhoods(points: NDArray[Any], most: int) -> Iterator[NDArray[np.intp]]:
    """Sets of at most `most` rows of `points` (N, D). If N allows, each has half that or more.

    A larger set is halved across the direction in which it spreads most.
    """
    waiting = [np.arange(len(points))]
    while waiting:
        rows = waiting.pop()
        if len(rows) <= most:
            yield np.sort(rows)
            continue
        some = points[rows[:: max(1, len(rows) // POINTS_FOR_A_DIRECTION)]]
        order = np.argsort(points[rows] @ _widest_direction(some), kind="stable")
        waiting += np.array_split(rows[order], 2)


def _widest_direction(points: NDArray[Any]) -> NDArray[Any]:
    """The first principal axis, by power iteration from the farthest point."""
    centred = points - points.mean(axis=0)
    direction = centred[np.vecdot(centred, centred).argmax()]
    for _ in range(POWER_STEPS):
        direction = centred.T @ (centred @ direction)
        direction /= np.linalg.norm(direction) or 1
    return np.asarray(direction)
