"""Estimates the classes' present frequencies from the latest rows of a log, without labels."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from calibrant.export.description import Description
from calibrant.export.monitoring.columns import texts_of
from calibrant.export.monitoring.log import Piece
from calibrant.io.storage.top_labels import OUTCOMES
from calibrant.io.tables.cells import as_number
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.class_frequencies import estimate_frequencies

MOST_ROWS, MOST_NUMBERS, FEWEST_ROWS = 10_000, 2_000_000, 30


@dataclass(frozen=True)
class Frequencies:
    """Each class's share of the latest `rows`, by its name, and its `usual` share.

    It `is_rough` if the log has only the top class's probability, of more than two.
    """

    rows: int
    estimated: dict[str, float]
    usual: dict[str, float]
    is_rough: bool


class LatestScores:
    def __init__(self, made: Description) -> None:
        self._made, self._pieces, self._rows = made, deque[Piece](), 0
        self._most = min(MOST_ROWS, max(FEWEST_ROWS, MOST_NUMBERS // len(made.classes)))

    def add(self, piece: Piece) -> None:
        self._pieces.append(piece)
        self._rows += len(piece.rows)
        while self._rows - len(self._pieces[0].rows) >= self._most:
            self._rows -= len(self._pieces.popleft().rows)

    def frequencies(self) -> Frequencies | None:
        classes, usual = self._made.classes, self._made.usual
        pieces = [piece for piece in self._pieces if piece.scores]
        if not (usual and pieces) or tuple(classes) == OUTCOMES:
            return None
        before = np.array(usual.frequencies)
        rows = np.concatenate([_probabilities(piece, before) for piece in pieces])[-self._most :]
        rows = rows[((rows >= 0) & (rows <= 1)).all(axis=1) & (rows.sum(axis=1) > 0)]
        if len(rows) < FEWEST_ROWS:
            return None
        estimated = estimate_frequencies(rows * usual.weights, before)
        return Frequencies(
            len(rows),
            dict(zip(classes, estimated.tolist(), strict=True)),
            dict(zip(classes, usual.frequencies, strict=True)),
            is_rough=len(classes) > 2 and any(len(piece.scores) == 1 for piece in pieces),
        )


def _probabilities(piece: Piece, before: Floats) -> Floats:
    """Beside a confidence, the other classes share the rest as their frequencies do."""
    numbers = [[as_number(cell) for cell in texts_of(column)] for column in piece.scores]
    scores = np.array(numbers, float).T[piece.kept]
    scores[~np.isfinite(scores)] = -1  # which is left out
    if scores.shape[1] > 1:
        return scores
    is_top = piece.rows.predicted[:, None] == np.arange(len(before))
    others = np.where(is_top, 0, before)
    return np.where(is_top, scores, (1 - scores) * others / others.sum(axis=1, keepdims=True))
