"""Counts what in a log could not be used, and says so. It refuses a log that is mostly such."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.export.monitoring.rows import NO_CLASS
from calibrant.messages import summarize_names

MOST_NAMES = 20
# Beside two classes, a third label that is not rare is likely to be one of them, spelt otherwise.
MOST_UNKNOWN_OF_TWO = 0.01


class Tally:
    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self.rows = self.unreadable = 0
        self._damaged, self._first_damaged = 0, ""
        self._unknown_labels, self._names = 0, Counter[str]()
        self._by_class = np.zeros(len(classes), np.int64)

    def note_damage(self, path: Path, rows: list[int], example: str) -> None:
        self._damaged += len(rows)
        self._first_damaged = self._first_damaged or f"row {rows[0]:,} of {path}, with {example}"

    def note_unknown_labels(self, texts: list[str], labels: NDArray[Any]) -> None:
        self._by_class += np.bincount(labels[labels >= 0], minlength=len(self._classes))
        for at in np.flatnonzero(labels == NO_CLASS):
            self._unknown_labels += 1
            if len(self._names) < MOST_NAMES or texts[at] in self._names:
                self._names[texts[at]] += 1

    def notes(self) -> list[str]:
        """Raises if the log seems to be of another model, or its labels spelt in another way."""
        found = []
        if self._damaged:
            # One row may just have been cut off, while it was being written.
            if self._damaged > max(1, self.rows / 10):
                raise CalibrantError(
                    f"{self._damaged:,} rows have no status or no class of this model. The first "
                    f"is {self._first_damaged}. Is this the log of another model?"
                )
            found.append(
                f"Left out, for having no status or no class of this model: {self._damaged:,} of "
                f"the rows. The first is {self._first_damaged}."
            )
        if self._unknown_labels:
            names = summarize_names([f"{name!r:.40}" for name, _ in self._names.most_common()])
            are_many = self._unknown_labels > MOST_UNKNOWN_OF_TWO * self._by_class.sum()
            stands_for_a_class = len(self._classes) == 2 and are_many and self._unknown_labels > 1
            if stands_for_a_class or self._unknown_labels > self._by_class.sum():
                classes = summarize_names([repr(each) for each in self._classes])
                raise CalibrantError(
                    f"the labels {names} are no classes of the model, which has {classes}. Write "
                    "those names, and leave a cell empty where the label is not known."
                )
            found.append(
                f"The model has no class {names}. Answers to such inputs count as wrong, and they "
                f"are {self._unknown_labels:,} of the labels."
            )
        if self.unreadable:
            found.append(f"Left out, for being unreadable: {self.unreadable:,} of the inputs.")
        return found
