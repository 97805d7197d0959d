"""Finds out whether a log's labels are a random share of its inputs.

People label first what the model was unsure of, or what it called fraud. An error rate among such
labels is not the model's. Each row is compared with its neighbours in the log only, since the
latest rows may simply not have been labelled yet.
"""

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.
from numpy.typing import NDArray

from calibrant.export.monitoring.rows import NO_LABEL, Rows
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.decisions import ANSWER, STATUSES, Flags

NEIGHBOURS = 100
LEVEL = 1e-4
# A smaller share of labels in the wrong place hardly moves an error rate.
LEAST_MISPLACED = 0.02


class Labelling:
    def __init__(self, classes: int) -> None:
        # For each status, and each answered class: the labels that it has, and those due to it.
        self._by_status = np.zeros((2, len(STATUSES)))
        self._by_class = np.zeros((2, classes + 1))

    def add(self, rows: Rows) -> None:
        has_label, blocks = rows.labels != NO_LABEL, np.arange(len(rows)) // NEIGHBOURS
        _count(self._by_status, rows.statuses, has_label, blocks)
        answered = rows.answered
        _count(self._by_class, rows.predicted[answered], has_label[answered], blocks[answered])

    @property
    def labels(self) -> int:
        return int(self._by_status[0].sum())

    @property
    def has_no_answer(self) -> bool:
        """Whether there are labels, and none is of an answer."""
        return bool(self.labels and not self._by_status[0, STATUSES.index(ANSWER)])

    @property
    def goes_by_status(self) -> bool:
        return _is_uneven(*self._by_status)

    @property
    def goes_by_class(self) -> bool:
        return _is_uneven(*self._by_class)


def _count(
    table: Floats, kinds: NDArray[np.intp], has_label: Flags, blocks: NDArray[np.int64]
) -> None:
    rates = np.bincount(blocks, has_label) / np.maximum(np.bincount(blocks), 1)
    table[0] += np.bincount(kinds, has_label, table.shape[1])
    table[1] += np.bincount(kinds, rates[blocks], table.shape[1])


def _is_uneven(found: Floats, due: Floats) -> bool:
    """By the G-test, and only if the difference is large enough to matter."""
    found, due = found[due > 0], due[due > 0]
    if len(due) < 2 or np.abs(found - due).sum() / 2 < LEAST_MISPLACED * due.sum():
        return False
    statistic = 2 * scipy.special.xlogy(found, found / due).sum()
    return bool(statistic > scipy.special.chdtri(len(due) - 1, LEVEL))
