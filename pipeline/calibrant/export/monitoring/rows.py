"""Some consecutive rows of a log, as numbers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.posthoc.decisions import ANSWER, STATUSES, Flags, Outputs, Rule

NO_LABEL, NO_CLASS = -1, -2
# Where a row stands: its count from 0 among all rows, its file, its row there, and its time.
PLACE = np.dtype([("position", np.int64), ("file", object), ("row", np.int64), ("time", object)])


@dataclass(frozen=True)
class Moment:
    """A row of the log. `time` is its cell in the column of times, if there is one."""

    file: str
    row: int
    time: str | None

    @classmethod
    def of(cls, place: Any) -> Self:
        time = str(place["time"]).strip() if place["time"] is not None else ""
        return cls(str(place["file"]), int(place["row"]), time or None)

    def __str__(self) -> str:
        return self.time or f"row {self.row:,} of {self.file}"


@dataclass(frozen=True)
class Rows:
    """`predicted` and `labels` point into the classes, and `statuses` into STATUSES.

    `is_in_set` says whether a labelled row's set holds its class, where the log has sets.
    """

    predicted: NDArray[np.intp]
    statuses: NDArray[np.intp]
    labels: NDArray[np.int64]
    places: NDArray[Any]
    is_in_set: Flags | None = None

    @classmethod
    def as_served(cls, rule: Rule, outputs: Outputs) -> Self:
        """The rows that `predict` would log for labelled samples."""
        statuses = np.array([STATUSES.index(each) for each in rule.statuses(outputs)], np.intp)
        labels, sets = outputs.known_labels, rule.sets(outputs)
        is_in_set = None if sets is None else sets[np.arange(len(labels)), labels]
        return cls(outputs.predicted, statuses, labels, np.zeros(len(labels), PLACE), is_in_set)

    def __len__(self) -> int:
        return len(self.predicted)

    def has_status(self, status: str) -> Flags:
        return np.equal(self.statuses, STATUSES.index(status))

    @property
    def answered(self) -> Flags:
        return self.has_status(ANSWER)

    @property
    def is_labelled(self) -> Flags:
        return self.labels >= 0

    def take(self, rows: NDArray[Any] | slice) -> Self:
        arrays = {name: array[rows] for name, array in vars(self).items() if array is not None}
        return replace(self, **arrays)
