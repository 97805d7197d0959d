"""A column of labels from a file of predictions, and the class that each label stands for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.class_matching import ClassIndex, class_key
from calibrant.io.predictions.raw_table import Column, RawTable
from calibrant.io.tables.cells import category_key, is_gap
from calibrant.io.tables.labels import Label, is_one_hot, out_of_range, parse_label
from calibrant.messages import nearest

IGNORED = -100  # PyTorch's label for a sample that has none
# Pairs of labels whose second is the positive one.
PAIRS = (
    ("0", "1"),
    ("false", "true"),
    ("-1", "1"),
    ("no", "yes"),
    ("neg", "pos"),
    ("negative", "positive"),
)
# The ways to say that an answer is right or wrong. `category_key` makes `True` 1.
FLAGS = {
    **dict.fromkeys(("1", "yes", "y", "t", "correct", "right", "pass"), True),
    **dict.fromkeys(("0", "no", "n", "f", "incorrect", "wrong", "fail"), False),
}
FIRST_ROWS = 50


@dataclass(eq=False)
class Labels:
    """`place` names a row for a message. `column` is None for labels from a file of their own."""

    cells: list[Any]
    place: Callable[[int], str]
    column: Column | None = None

    @classmethod
    def of(cls, column: Column, table: RawTable) -> "Labels":
        """Read a column of names, of numbers, or of one-hot rows."""
        values = np.empty(0) if column.values is None else column.values
        if column.is_wide:
            if not is_one_hot(values):
                raise CalibrantError(
                    f"{table.path}: {column.title} has not exactly one 1 in each row. Calibrant "
                    "takes one label a sample, and not multi-label data or soft labels."
                )
            values = values.argmax(axis=1)
        return cls(column.cells or values.tolist(), table.place, column)

    @cached_property
    def parsed(self) -> list[Label]:
        """Each row's label. Raises if a cell is no label."""
        known: dict[Any, Label] = {}
        labels = []
        for row, cell in enumerate(self.cells):
            if isinstance(cell, list | dict) or cell not in known:
                known[cell] = parse_label(cell, self.place(row))
            labels.append(known[cell])
        return labels

    @cached_property
    def fault(self) -> CalibrantError | None:
        """The error on the first cell that is no label, if there is one."""
        try:
            _ = self.parsed
        except CalibrantError as error:
            return error
        return None

    @cached_property
    def distinct(self) -> dict[Label, int]:
        """Each label that occurs, except IGNORED, with its first row."""
        first_rows: dict[Label, int] = {}
        for row, label in enumerate(self.parsed):
            first_rows.setdefault(label, row)
        first_rows.pop(IGNORED, None)
        return first_rows

    @cached_property
    def keys(self) -> set[str]:
        return set(map(class_key, self.distinct))

    @property
    def are_names(self) -> bool:
        """Whether some label is no number."""
        return any(isinstance(label, str) for label in self.distinct)

    @property
    def may_be_classes(self) -> bool:
        """Whether there are several labels, and they recur."""
        return not self.fault and 1 < len(self.distinct) <= max(len(self.cells) / 2, 2)

    @property
    def are_flags(self) -> bool:
        """Whether the first rows say right or wrong. A later one that does not is an error."""
        keys = [category_key(cell) for cell in self.cells[:FIRST_ROWS] if not is_gap(cell)]
        return bool(keys) and all(key in FLAGS for key in keys)

    def as_flags(self) -> NDArray[np.bool_]:
        """Return whether each row says that its answer is right."""
        meanings = {text: FLAGS.get(category_key(text)) for text in set(map(str, self.cells))}
        flags = [meanings[str(cell)] for cell in self.cells]
        if None in flags:
            row = flags.index(None)
            raise CalibrantError(
                f"{self.place(row)}: {self.cells[row]!r:.40} does not say whether the answer is "
                "right. Write 1 or 0, true or false, or yes or no."
            )
        return np.array(flags, dtype=bool)

    def is_like(self, other: "Labels") -> bool:
        """Whether both put the rows into the same classes, whatever they call them."""
        if len(self.parsed) != len(other.parsed):
            return False
        pairs = set(zip(self.parsed, other.parsed, strict=True))
        return len(pairs) == len(set(self.parsed)) == len(set(other.parsed))

    def take(self, rows: NDArray[np.intp]) -> "Labels":
        return Labels([self.cells[at] for at in rows], lambda row: self.place(rows[row]))

    def indices(self, index: dict[Label, int]) -> NDArray[np.int64]:
        """Return each row's class, given each label's. An ignored row gets −1."""
        return np.array([index.get(label, -1) for label in self.parsed], dtype=np.int64)

    def by_name(self, classes: Sequence[str]) -> dict[Label, int] | None:
        """Return each label's class, if every label is the name of one."""
        index, found = ClassIndex(classes), {}
        for label in self.distinct:
            position = index.find(label)
            if position is None:
                return None
            found[label] = position
        return found

    def by_pair(self, classes: Sequence[str]) -> dict[Label, int] | None:
        """Return each label's class, if both are PAIRS, as `no` and `yes` are beside 0 and 1."""
        keys, own = [class_key(name) for name in classes], self.pair(None)
        theirs = next((pair for pair in PAIRS if sorted(pair) == sorted(keys)), None)
        if own is None or theirs is None:
            return None
        return {each: keys.index(theirs[own.index(class_key(each))]) for each in self.distinct}

    def by_position(self, classes: int) -> dict[Label, int] | None:
        """Return each label's class, if every label is a position from 0 to `classes` − 1."""
        if self.distinct.keys() <= set(range(classes)):
            return {label: int(label) for label in self.distinct}
        return None

    def respelt(self, spelling: dict[Label, Label]) -> "Labels":
        if all(spelling[label] == label for label in self.distinct):
            return self
        return Labels([spelling.get(each, each) for each in self.parsed], self.place, self.column)

    def pair(self, positive: str | None) -> tuple[str, str] | None:
        """Name the two classes of a file whose single column of scores is the second class's.

        `positive` is that class, if the column's name tells. Returns None if nothing does.
        """
        if positive:
            others = [str(each) for each in self.distinct if class_key(each) != class_key(positive)]
            if len(others) < 2:
                return others[0] if others else f"not {positive}", positive
        for pair in PAIRS:
            if self.keys <= set(pair):
                return pair
        return None

    def misfit(self, classes: Sequence[str]) -> CalibrantError:
        """Return the error for the first label that stands for none of the classes."""
        index, is_numbered = ClassIndex(classes), all(map(str.isdecimal, classes))
        positions = () if is_numbered else range(len(classes))
        unknown = [
            label for label in self.distinct if index.find(label) is None and label not in positions
        ]
        label = unknown[0] if unknown else self.parsed[0]
        place = self.place(self.distinct[label])
        if isinstance(label, int):
            error = out_of_range(label, len(classes), place)
            if label == len(classes) and 0 not in self.distinct:
                return CalibrantError(f"{error} These seem to count from 1.")
            return error
        if is_numbered:
            return CalibrantError(
                f"{place}: the label is {label!r:.40}, but the predictions do not name their "
                "classes. Put the names above their columns or in an array `classes`, or give "
                "indices."
            )
        return CalibrantError(
            f"{place}: no class is named {label!r:.40}. {nearest(label, classes)}"
        )


def in_one_spelling(truths: Labels, guesses: Labels) -> tuple[Labels, Labels]:
    """Return true and predicted labels in which each class is always spelt alike.

    `A` and `a` stay two classes only if both occur among the true labels and among the predicted.
    """
    classes = [label for label in guesses.distinct if label in truths.distinct]
    keys = set(map(class_key, classes))
    for label in guesses.distinct:
        if class_key(label) not in keys:
            keys.add(class_key(label))
            classes.append(label)
    # In this order, ClassIndex also matches `False` and `True` with 0 and 1.
    classes.sort(key=class_key)
    index, spelling = ClassIndex([str(label) for label in classes]), dict[Label, Label]()
    never_predicted: dict[str, Label] = {}
    for label in {**guesses.distinct, **truths.distinct}:
        position = index.find(label)
        if position is None:
            spelling[label] = never_predicted.setdefault(class_key(label), label)
        else:
            spelling[label] = classes[position]
    return truths.respelt(spelling), guesses.respelt(spelling)
