"""A column of labels, and the class that each of them stands for."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.raw_table import Column, RawTable
from calibrant.errors import CalibrantError
from calibrant.runtime.messages import nearest
from calibrant.tables.cells import plain_name
from calibrant.tables.labels import Label, is_one_hot, out_of_range, parse_label

IGNORED = -100  # PyTorch's label for a sample that has none
# Pairs of labels whose second is the positive one.
PAIRS = ("0 1", "false true", "-1 1", "no yes", "neg pos", "negative positive")


@dataclass(eq=False)
class Labels:
    """`column` is None for those of another file."""

    cells: list[Any]
    place: Callable[[int], str]
    column: Column | None = None

    @classmethod
    def of(cls, column: Column, table: RawTable) -> "Labels":
        values = np.empty(0) if column.values is None else column.values
        if column.is_wide and not is_one_hot(values):
            raise CalibrantError(
                f"{table.path}: {column.title} has not exactly one 1 in each row. Calibrant takes "
                "one label a sample, and not multi-label data or soft labels."
            )
        cells = (values.argmax(axis=1) if column.is_wide else values).tolist()
        return cls(column.cells or cells, table.place, column)

    @cached_property
    def parsed(self) -> list[Label]:
        return [parse_label(cell, self.place(row)) for row, cell in enumerate(self.cells)]

    @cached_property
    def distinct(self) -> dict[Label, int]:
        """With the first row of each."""
        rows = {label: row for row, label in reversed(list(enumerate(self.parsed)))}
        return {
            label: rows[label] for label in sorted(rows.keys() - {IGNORED}, key=rows.__getitem__)
        }

    @cached_property
    def keys(self) -> set[str]:
        return set(map(key, self.distinct))

    def take(self, rows: NDArray[np.intp]) -> "Labels":
        return Labels([self.cells[at] for at in rows], lambda row: self.place(rows[row]))

    def indices(self, index: dict[Label, int]) -> NDArray[np.int64]:
        """−1 for an ignored one."""
        return np.array([index.get(label, -1) for label in self.parsed], dtype=np.int64)

    def by_name(self, classes: Sequence[str]) -> dict[Label, int] | None:
        places = {key(name): at for at, name in enumerate(classes)}
        places |= {"false": 0, "true": 1} if list(classes) == ["0", "1"] else {}
        exact = {name: at for at, name in enumerate(classes)}
        found = {each: exact.get(str(each), places.get(key(each), -1)) for each in self.distinct}
        return None if -1 in found.values() else found

    def by_position(self, classes: int) -> dict[Label, int] | None:
        found: dict[Label, int] = {n: n for n in self.distinct if isinstance(n, int)}
        return found if found.keys() >= self.distinct.keys() <= {*range(classes)} else None

    def pair(self, positive: str | None) -> tuple[str, str] | None:
        """The two classes, where a single column is that of the second."""
        others = [str(each) for each in self.distinct if key(each) != key(positive or "")]
        if positive and len(others) < 2:
            return (others or [f"not {positive}"])[0], positive
        known = (each.split() for each in PAIRS)
        return next(((no, yes) for no, yes in known if self.keys <= {no, yes}), None)

    def misfit(self, classes: Sequence[str]) -> CalibrantError:
        """For the first label that is none of these."""
        known, numbered = set(map(key, classes)), all(map(str.isdecimal, classes))
        known |= set() if numbered else set(map(str, range(len(classes))))
        label = next((each for each in self.distinct if key(each) not in known), self.parsed[0])
        place = self.place(self.distinct[label])
        if isinstance(label, int):
            from_one = label == len(classes) and 0 not in self.distinct
            error = out_of_range(label, len(classes), place)
            return CalibrantError(f"{error}" + " These seem to count from 1." * from_one)
        if numbered:
            return CalibrantError(
                f"{place}: the label is {label!r:.40}, but the predictions do not name their "
                "classes. Put the names above their columns or in an array `classes`, or give "
                "indices."
            )
        return CalibrantError(
            f"{place}: no class is named {label!r:.40}. {nearest(label, classes)}"
        )


def key(name: Label) -> str:
    """`Sea lion` is `sea_lion`, and `01` and `1.0` are 1."""
    with suppress(CalibrantError):
        name = parse_label(name, "")
    return str(name) if isinstance(name, int) else plain_name(name) or name
