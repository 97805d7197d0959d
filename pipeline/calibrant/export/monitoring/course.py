"""Counts a log in stretches of equal length, for the figure of its course over time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.export.monitoring.rows import Moment, Rows

MOST_STRETCHES = 128


class Course:
    """`counts` is (stretches, columns). When they become too many, they double in length."""

    def __init__(self, columns: int) -> None:
        self.length, self.rows = 1, 0
        self.counts = np.zeros((MOST_STRETCHES, columns), np.int64)
        self.starts: list[Moment] = []

    def add(self, rows: Rows, flags: NDArray[Any]) -> None:
        """`flags` is (rows, columns)."""
        positions = self.rows + np.arange(len(rows))
        self.rows += len(rows)
        while self.rows > MOST_STRETCHES * self.length:
            merged = self.counts[::2] + self.counts[1::2]
            self.counts = np.vstack([merged, np.zeros_like(merged)])
            self.length, self.starts = 2 * self.length, self.starts[::2]
        stretches, firsts = np.unique(positions // self.length, return_index=True)
        self.counts[stretches] += np.add.reduceat(flags, firsts, dtype=np.int64)
        self.starts += map(Moment.of, rows.places[positions % self.length == 0])
