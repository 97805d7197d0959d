"""Finds out whether a log's labels are a random share of its inputs.

People label first what the model was unsure of, or what it called fraud. An error rate among such
labels is not the model's. Each row is compared with its neighbours in the log only, since the
latest rows may simply not have been labelled yet. A stretch that is plainly uneven is passed over,
and the rest is tested as a whole.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.
from numpy.typing import NDArray

from calibrant.export.monitoring.rows import NO_LABEL, Rows
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.decisions import STATUSES, Flags

NEIGHBOURS = 100
LEVEL = 1e-4
# A smaller share of labels in the wrong place hardly moves an error rate.
LEAST_MISPLACED = 0.02


@dataclass(frozen=True)
class Bias:
    """Whether labels go by the inputs' status, and whether by the answers' class."""

    by_status: bool
    by_class: bool


class Labelling:
    def __init__(self, classes: int) -> None:
        self.labels = self.labelled_answers = 0
        # For each status, and each answered class: the labels that it has, and those due to it.
        self._by_status = np.zeros((2, len(STATUSES)))
        self._by_class = np.zeros((2, classes + 1))

    def add(self, rows: Rows) -> Bias:
        """Returns the bias of these rows alone."""
        has_label, answered = rows.labels != NO_LABEL, rows.answered
        self.labels += int(has_label.sum())
        self.labelled_answers += int(has_label[answered].sum())
        blocks = np.arange(len(rows)) // NEIGHBOURS
        return Bias(
            _add_if_even(self._by_status, rows.statuses, has_label, blocks),
            _add_if_even(
                self._by_class, rows.predicted[answered], has_label[answered], blocks[answered]
            ),
        )

    @property
    def bias(self) -> Bias:
        """That of all the stretches that were not passed over."""
        return Bias(_is_uneven(*self._by_status), _is_uneven(*self._by_class))


def _add_if_even(
    table: Floats, kinds: NDArray[np.intp], has_label: Flags, blocks: NDArray[np.int64]
) -> bool:
    """Returns True if the labels are uneven, and so were not added."""
    rates = np.bincount(blocks, has_label) / np.maximum(np.bincount(blocks), 1)
    own = np.array(
        [np.bincount(kinds, each, table.shape[1]) for each in (has_label, rates[blocks])]
    )
    if _is_uneven(*own):
        return True
    table += own
    return False


def _is_uneven(found: Floats, due: Floats) -> bool:
    """By the G-test, and only if the difference is large enough to matter."""
    found, due = found[due > 0], due[due > 0]
    if len(due) < 2 or np.abs(found - due).sum() / 2 < LEAST_MISPLACED * due.sum():
        return False
    statistic = 2 * scipy.special.xlogy(found, found / due).sum()
    return bool(statistic > scipy.special.chdtri(len(due) - 1, LEVEL))
