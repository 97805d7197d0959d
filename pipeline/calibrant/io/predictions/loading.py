"""Loads a table of predictions into a `RawTable`, a batch of rows at a time.

Numbers go into one block of memory, and cells are kept only where they may be labels or ids, since
a file may hold hundreds of millions of scores.
"""

from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.predictions.raw_table import TRUTHS, Column, RawTable, refuse_oversize
from calibrant.io.tables.cells import as_number
from calibrant.io.tables.table import Batch, Table

CELLS_LOOKED_AT = 40


def from_table(table: Table, batches: Iterator[Batch] | None = None) -> RawTable:
    """Load all rows of a table, or only the given batches of them."""
    path, batches = table.path, batches or table.batches()
    refuse_oversize(path, 1, len(table.header))
    first = next(batches, None)
    if first is None:
        raise CalibrantError(f"{path} has no rows.")
    commonest_title, count = Counter(table.titles).most_common(1)[0]
    if count > 1:
        raise CalibrantError(f"{path} has two columns named {commonest_title}.")
    columns = list(map(Column, table.titles, table.header))
    numeric, widths = _sort_columns(columns, first[1])
    is_numeric = set(numeric)
    # Unlike NumPy's arrays, these grow without being copied.
    rows, block = array("q"), array("d")
    lists = {column: array("d") for column in widths}
    for places, batch in chain([first], batches):
        rows.extend(places)
        refuse_oversize(path, len(rows), len(columns) + sum(widths.values()))
        numbers = []
        for column, cells in zip(columns, batch, strict=True):
            if column.cells is not None:
                column.cells += list(cells)
            if column in is_numeric:
                numbers.append(_numbers(column, cells, places, path))
            elif column in widths:
                lists[column].frombytes(_lists(column, cells, widths[column], places, path))
        block.frombytes(np.array(numbers).T.tobytes())
    values = np.frombuffer(block).reshape(len(rows), len(numeric))
    for column, own in zip(numeric, values.T, strict=True):
        column.values = own
    for column, width in widths.items():
        shape = (len(rows),) if width == 1 else (len(rows), width)
        column.values = np.frombuffer(lists[column]).reshape(shape)
    truths = [each for each in columns if each.role in TRUTHS]
    classes = table.class_names(truths[0].name) if truths else ()
    return RawTable(path, columns, rows, classes, table.notes, (numeric, values))


def _sort_columns(
    columns: list[Column], first_batch: list[Any]
) -> tuple[list[Column], dict[Column, int]]:
    """Return the columns of numbers, and the columns of lists with the length of their lists.

    A column that may hold labels or ids gets an empty `cells`, for the caller to fill.
    """
    numeric, widths = [], {}
    for column, cells in zip(columns, first_batch, strict=True):
        filled = (cell for cell in cells if cell is not None and str(cell))
        sample = list(islice(filled, CELLS_LOOKED_AT)) or [None]
        if np.ndim(sample[0]) and all(as_number(each) is not None for each in sample[0][:1]):
            widths[column] = len(sample[0])
            continue
        numbers = [number for number in map(as_number, sample) if number is not None]
        if 2 * len(numbers) >= len(sample):
            numeric.append(column)
        if not any(0 < number % 1 < 1 for number in numbers[len(numbers) // 2 :]):
            column.cells = []
    return numeric, widths


def _numbers(column: Column, cells: Any, places: Any, path: Path) -> NDArray[np.float64]:
    """A cell that is no number becomes NaN. It is an error only if its column is used."""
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
