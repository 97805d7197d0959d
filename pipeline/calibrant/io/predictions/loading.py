"""Loads a table of predictions into a `RawTable`, a batch of rows at a time.

Numbers go into one block of memory, and cells are kept only where they may be labels or ids, since
a file may hold hundreds of millions of scores.
"""

from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.predictions.column_names import TRUTHS
from calibrant.io.predictions.raw_table import Column, RawTable, refuse_oversize
from calibrant.io.tables.cells import as_number
from calibrant.io.tables.number_lists import is_abbreviated, listed_numbers
from calibrant.io.tables.table import Batch, Table, TextCells
from calibrant.io.tables.typed import as_floats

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
    scores = [at for at, each in enumerate(columns) if each in is_numeric and each.cells is None]
    table.expect_numbers(scores)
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
        sample = list(islice(filter(_is_filled, cells), CELLS_LOOKED_AT)) or [None]
        if any(isinstance(cell, str) and is_abbreviated(cell) for cell in sample):
            widths[column] = 2  # Any width will do, since the column gets a fault.
            continue
        lists = [each for each in map(_as_list, sample) if each is not None]
        if 2 * len(lists) >= len(sample):
            widths[column] = Counter(map(len, lists)).most_common(1)[0][0]
            if any(isinstance(cell, list) and str in map(type, cell) for cell in sample):
                column.cells = []  # They may be the names of classes, such as "0" and "1".
            continue
        numbers = [number for number in map(as_number, sample) if number is not None]
        if 2 * len(numbers) >= len(sample):
            numeric.append(column)
        if not any(0 < number % 1 < 1 for number in numbers[len(numbers) // 2 :]):
            column.cells = []
    return numeric, widths


def _is_filled(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(cell)
    return cell is not None and not isinstance(cell, CalibrantError)


def _numbers(column: Column, cells: Any, places: Any, path: Path) -> NDArray[np.float64]:
    """A cell that is no number becomes NaN. It is an error only if its column is used."""
    if isinstance(cells, np.ndarray):
        return cells
    with suppress(TypeError, ValueError):
        if isinstance(cells, TextCells):
            return _text_as_floats(cells)
        return np.fromiter(map(float, cells), float)
    numbers = list(map(as_number, cells))
    if None in numbers and not column.fault:
        at = numbers.index(None)
        column.fault = f"{path}, row {places[at]}: {cells[at]!r:.40} is not a number."
    return np.array(numbers, dtype=np.float64)


def _text_as_floats(cells: TextCells) -> NDArray[np.float64]:
    """Convert a column with Arrow, also if it has decimal commas or blanks around its numbers."""
    from pyarrow import compute

    if "," not in cells[0]:
        with suppress(ValueError):
            return as_floats(cells.array)
    return as_floats(compute.replace_substring(compute.utf8_trim_whitespace(cells.array), ",", "."))


def _as_list(cell: Any) -> Any:
    """Return a cell's list of numbers, whether it is stored as one or as text, or else None."""
    if isinstance(cell, str):
        return listed_numbers(cell)
    if not isinstance(cell, list | np.ndarray) or not len(cell):
        return None
    if len(cell) == 1 and isinstance(cell[0], list):
        return _as_list(cell[0])  # A model's output for a batch of one.
    return cell if as_number(cell[0]) is not None else None


def _lists(column: Column, cells: Any, width: int, places: Any, path: Path) -> bytes:
    """A cell that is no such list becomes a row of NaN."""
    if isinstance(cells, np.ndarray) and cells.shape[1:] == (width,):
        return cells.tobytes()
    values = np.full((len(cells), width), np.nan)
    for into, cell, place in zip(values, cells, places, strict=True):
        try:
            numbers = _as_list(cell)
            into[:] = np.reshape([] if numbers is None else numbers, width)
        except (TypeError, ValueError):
            problem = f"is no list of {width} numbers."
            if isinstance(cell, str) and is_abbreviated(cell):
                problem = "has `...` in place of most of its numbers. Save it after `.tolist()`."
            column.fault = column.fault or f"{path}, row {place}: {column.title} {problem}"
    return values.tobytes()
