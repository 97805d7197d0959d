"""A file of predictions as columns, before anything is known of what they mean."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.predictions.column_names import TRUTHS, Role, role_of
from calibrant.io.row_matching import row_id
from calibrant.io.tables.labels import MOST_CLASSES, refuse_too_many

MOST_NUMBERS = 500_000_000
MOST_OTHER_COLUMNS = 20
ROWS_LOOKED_AT = 4000


@dataclass(eq=False)
class Column:
    """One column of a table, or one array of a file of arrays.

    `name` is its header, which may be empty, and `title` is what messages call it. `values` is
    (N,), or (N, K) for an array or a column of lists, and None for text. `cells` are kept where
    they may be labels or ids. `fault` is the message on a cell that is no number, for when the
    column is used.
    """

    title: str
    name: str
    values: NDArray[Any] | None = None
    cells: list[Any] | None = None
    fault: str | None = None

    @property
    def size(self) -> int:
        return len(self.cells or ()) if self.values is None else len(self.values)

    @cached_property
    def role(self) -> Role | None:
        return role_of(self.name)

    @property
    def ids(self) -> list[str]:
        return [row_id(cell) for cell in self.cells or ()]

    @property
    def is_wide(self) -> bool:
        return self.values is not None and self.values.ndim > 1

    @cached_property
    def has_fractions(self) -> bool:
        some = np.zeros(1) if self.values is None else some_of(self.values)
        return bool((some != np.rint(some)).any())

    @property
    def is_zero(self) -> bool:
        return self.values is not None and not self.values.any()


@dataclass
class RawTable:
    """`rows` are the numbers that messages give the rows. `block` holds the columns of numbers."""

    path: Path
    columns: list[Column]
    rows: Any
    classes: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    block: tuple[list[Column], NDArray[Any]] | None = None
    classes_are_numbers: bool = False  # Labels are then among `classes`, and no indices into them.

    def place(self, row: int) -> str:
        return f"{self.path}, row {self.rows[row]}"

    def matrix(self, columns: list[Column]) -> NDArray[Any]:
        """Return the columns' numbers as (N, K). Columns that lie side by side are not copied."""
        for column in columns:
            if column.fault:
                raise CalibrantError(column.fault)
        if self.block:
            in_block, numbers = self.block
            if columns[0] in in_block:
                start = in_block.index(columns[0])
                if in_block[start : start + len(columns)] == columns:
                    return numbers[:, start : start + len(columns)]
        arrays: list[Any] = [each.values for each in columns]
        return arrays[0] if columns[0].is_wide else np.column_stack(arrays)


def most_plainly_labels(columns: list[Column]) -> list[Column]:
    """Return the columns whose names most plainly say that they hold the true labels."""
    for role in TRUTHS:
        if named := [each for each in columns if each.role is role]:
            return named
    return []


def sampled(values: NDArray[Any]) -> NDArray[Any]:
    """Return enough rows to tell what a column is, taken from all over the file."""
    return values[:: math.ceil(len(values) / ROWS_LOOKED_AT)]


def some_of(values: NDArray[Any]) -> NDArray[np.float64]:
    """Return the `sampled` rows as finite numbers."""
    return np.nan_to_num(sampled(values).astype(np.float64), nan=0, posinf=100, neginf=-100)


def refuse_oversize(path: Path, rows: int, columns: int) -> None:
    if columns > MOST_CLASSES + MOST_OTHER_COLUMNS:
        refuse_too_many(columns, path)
    if rows * columns > MOST_NUMBERS:
        raise CalibrantError(
            f"{path} has over {MOST_NUMBERS:,} numbers, which is the limit. Audit a part of it."
        )
