"""A file of predictions as columns, before anything is known of what they mean."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.tables.cells import as_number, plain_name
from calibrant.tables.labels import MOST_CLASSES, refuse_too_many
from calibrant.tables.table import Batch, Table

MOST_NUMBERS = 500_000_000
MOST_OTHER_COLUMNS = 20
ROWS_LOOKED_AT = 4000
SPLIT = re.compile(r"^(train|test|val|valid|validation)_|_(train|test|val|valid|validation)$")
# What a column's name may say that it is. Of the first three, an earlier one says it more plainly.
ROLES = {
    "truth": "true_label true_labels y_true true true_class truth ground_truth gt gold actual",
    "label": "label labels label_ids fine_label",
    "target": "class category target targets y",
    "predicted": "pred_label predicted_label predicted prediction pred y_pred pred_labels predict "
    "predicted_class pred_class preds predictions prediction_label y_hat",
    "name": "index idx id unnamed:_0 index_level_0 row sample sample_id file filename path image "
    "image_id input no nr",
}
ROLE_OF = {name: role for role, names in ROLES.items() for name in names.split()}
TRUTHS = ("truth", "label", "target")


@dataclass(eq=False)
class Column:
    """`values` is (N,), or (N, K) for an array or a column of lists, and None for text.

    `cells` are kept where they may be labels or ids. `fault` names a cell that is no number.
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
    def role(self) -> str | None:
        return ROLE_OF.get(SPLIT.sub("", plain_name(self.name)))

    @property
    def is_wide(self) -> bool:
        return self.values is not None and self.values.ndim > 1

    @cached_property
    def has_fractions(self) -> bool:
        some = np.zeros(1) if self.values is None else some_of(self.values)
        return bool((some != np.rint(some)).any())


@dataclass
class RawTable:
    """`rows` are the numbers that messages give the rows. `block` holds the columns of numbers."""

    path: Path
    columns: list[Column]
    rows: Any
    classes: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    block: tuple[list[Column], NDArray[Any]] | None = None

    def place(self, row: int) -> str:
        return f"{self.path}, row {self.rows[row]}"

    def matrix(self, columns: list[Column]) -> NDArray[Any]:
        """(N, K). Columns that lie side by side are not copied."""
        for fault in filter(None, (each.fault for each in columns)):
            raise CalibrantError(fault)
        if self.block and columns[0] in self.block[0]:
            start = self.block[0].index(columns[0])
            if self.block[0][start : start + len(columns)] == columns:
                return self.block[1][:, start : start + len(columns)]
        arrays: list[Any] = [each.values for each in columns]
        return arrays[0] if columns[0].is_wide else np.column_stack(arrays)


def some_of(values: NDArray[Any]) -> NDArray[np.float64]:
    """Enough rows to tell what a column is, from all over the file, and all finite."""
    some = values[:: math.ceil(len(values) / ROWS_LOOKED_AT)].astype(np.float64)
    return np.nan_to_num(some, nan=0, posinf=100, neginf=-100)


def require_fractions(table: RawTable, confidence: Column) -> None:
    values = table.matrix([confidence])[:, 0]
    for row in np.flatnonzero(~((values >= 0) & (values <= 1)))[:1]:
        raise CalibrantError(
            f"{table.place(row)}: the confidence is {values[row]:g}, not a fraction from 0 to 1."
        )


def refuse_oversize(path: Path, rows: int, columns: int) -> None:
    if columns > MOST_CLASSES + MOST_OTHER_COLUMNS:
        refuse_too_many(columns, path)
    if rows * columns > MOST_NUMBERS:
        raise CalibrantError(
            f"{path} has over {MOST_NUMBERS:,} numbers, which is the limit. Audit a part of it."
        )


def from_table(table: Table, batches: Iterator[Batch] | None = None) -> RawTable:
    """Of all its rows, or of these batches of them."""
    path, batches = table.path, batches or table.batches()
    refuse_oversize(path, 1, len(table.header))
    if (first := next(batches, None)) is None:
        raise CalibrantError(f"{path} has no rows.")
    for name, count in Counter(table.titles).most_common(1):
        if count > 1:
            raise CalibrantError(f"{path} has two columns named {name}.")
    columns = list(map(Column, table.titles, table.header))
    single, lists = list[Column](), dict[Column, tuple[int, "array[float]"]]()
    for column, cells in zip(columns, first[1], strict=True):
        cells = list(islice((c for c in cells if c is not None and str(c)), 40)) or [None]
        numbers = [n for cell in cells if (n := as_number(cell)) is not None]
        if np.ndim(cells[0]) and all(as_number(each) is not None for each in cells[0][:1]):
            lists[column] = len(cells[0]), array("d")
        elif 2 * len(numbers) >= len(cells):
            single.append(column)
        if column not in lists and not any(0 < n % 1 < 1 for n in numbers[len(numbers) // 2 :]):
            column.cells = []
    rows, block, is_single = array("q"), array("d"), set(single)
    for places, batch in chain([first], batches):
        rows.extend(places)
        refuse_oversize(path, len(rows), len(columns) + sum(width for width, _ in lists.values()))
        read = []
        for column, cells in zip(columns, batch, strict=True):
            if column.cells is not None:
                column.cells += list(cells)
            if column in is_single:
                read.append(_numbers(column, cells, places, path))
            elif column in lists:
                lists[column][1].frombytes(_lists(column, cells, lists[column][0], places, path))
        block.frombytes(np.array(read).T.tobytes())
    values = np.frombuffer(block).reshape(len(rows), len(single))
    for column, own in zip(single, values.T, strict=True):
        column.values = own
    for column, (width, flat) in lists.items():
        column.values = np.frombuffer(flat).reshape((len(rows), width)[: 1 + (width != 1)])
    named = (table.class_names(each.name) for each in columns if each.role in TRUTHS)
    return RawTable(path, columns, rows, next(named, ()), table.notes, (single, values))


def _numbers(column: Column, cells: Any, places: Any, path: Path) -> NDArray[np.float64]:
    """A cell that is no number matters only if its column is used."""
    try:
        return cells if isinstance(cells, np.ndarray) else np.fromiter(map(float, cells), float)
    except (TypeError, ValueError):
        numbers = list(map(as_number, cells))
    if None in numbers and not column.fault:
        at = numbers.index(None)
        column.fault = f"{path}, row {places[at]}: {cells[at]!r:.40} is not a number."
    return np.array(numbers, dtype=np.float64)


def _lists(column: Column, cells: Any, width: int, places: Any, path: Path) -> bytes:
    values = np.zeros((len(cells), width))
    for into, cell, place in zip(values, cells, places, strict=True):
        try:
            into[:] = np.reshape(cell, width)
        except (TypeError, ValueError):
            fault = f"{path}, row {place}: {column.title} is no list of {width} numbers."
            column.fault = column.fault or fault
    return values.tobytes()
