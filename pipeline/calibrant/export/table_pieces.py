"""Reads a table for `calibrant predict`, column by column and some thousand rows at a time.

A cell means what it meant in training, since `data/sources/table_rows.py` converts both. The file
is read twice: first for its decimal marks, which any row may prove, and then for its rows.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data.sources.columns import header_names
from calibrant.data.sources.data_files import sample_format
from calibrant.data.sources.image_folders import looks_like_image
from calibrant.data.sources.records import ReadOptions
from calibrant.data.sources.table_files import require_distinct_titles
from calibrant.data.sources.table_rows import (
    Columns,
    coded,
    known_numbers,
    missing_column,
    number_faults,
    places_by_name,
)
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples
from calibrant.io.tables.cells import plain_name
from calibrant.io.tables.grouped_numbers import decimal_marks
from calibrant.io.tables.reading import TABLE_FORMATS, open_table
from calibrant.io.tables.table import Batch, Table, TextCells
from calibrant.io.tables.typed import as_floats

CELLS_A_PIECE = 1 << 17
Faults = dict[int, CalibrantError]  # by a row's position


@dataclass(frozen=True)
class TablePiece:
    """Some rows of a file. `places` names each of them, and `samples` has those without a fault."""

    places: list[str]
    samples: Samples
    faults: Faults


class TableFile:
    """Making it reads the file through, and so raises whatever error it holds."""

    def __init__(self, path: Path, columns: Columns) -> None:
        self._path, self._columns = path, columns
        table = self._open()
        require_distinct_titles(table.titles, path)
        self._places = {name: self._place_of(name, table.titles) for name in columns}
        self._marks = self._decimal_marks(table)
        self.notes = list(dict.fromkeys(table.notes))

    def pieces(self) -> Iterator[TablePiece]:
        batches: list[Batch] = []
        cells = 0
        for batch in self._open().batches():
            batches.append(batch)
            cells += len(batch[0]) * len(batch[1])
            if cells >= CELLS_A_PIECE:
                yield self._piece(batches)
                batches, cells = [], 0
        if batches:
            yield self._piece(batches)

    def _open(self) -> Table:
        kind = None if looks_like_image(self._path) else sample_format(self._path)
        if kind not in TABLE_FORMATS:
            raise CalibrantError(
                f"{self._path} holds no table with a header, which this model reads."
            )
        known = header_names(ReadOptions(key="", columns=self._columns))
        return open_table(self._path, kind, known, keeps_every_row=True)

    def _place_of(self, name: str, titles: list[str]) -> int:
        places = places_by_name(titles)
        place = places.get(name, places.get(plain_name(name)))
        if place is None:
            raise missing_column(str(self._path), name, titles, self._columns)
        return place

    def _decimal_marks(self, table: Table) -> dict[int, set[str]]:
        """Each column's decimal marks, by its place. One that shows none gets the whole file's."""
        marks: dict[int, set[str]] = {}
        for _, columns in table.batches():
            for at, cells in enumerate(columns):
                own = marks.setdefault(at, set())
                # Plain numbers can prove only a point.
                if not isinstance(cells, np.ndarray) and ("." not in own or _plain(cells) is None):
                    own |= decimal_marks(_listed(cells))
        if not marks:
            raise CalibrantError(f"{self._path} has no rows.")
        of_the_file = set().union(*marks.values())
        return {at: own or of_the_file for at, own in marks.items()}

    def _piece(self, batches: list[Batch]) -> TablePiece:
        start = f"{self._path}, row "
        places = [f"{start}{number}" for numbers, _ in batches for number in numbers]
        faults: Faults = {}
        described: Columns = {}
        inputs = []
        for name, at in self._places.items():
            parts = [columns[at] for _, columns in batches]
            if self._columns[name] is None:
                described[name], values = (
                    None,
                    _numbers(parts, self._marks[at], name, places, faults),
                )
            else:
                described[name], values = coded(_cells(parts, faults))
            inputs.append(values)
        readable = np.delete(np.column_stack(inputs), list(faults), axis=0)
        return TablePiece(
            places, Samples(readable, modality="point", columns=json.dumps(described)), faults
        )


def _numbers(
    parts: list[Any], marks: set[str], name: str, places: list[str], faults: Faults
) -> NDArray[np.float64]:
    """One column's numbers, from its part in each batch. A bad cell's error goes into `faults`."""
    # Where the decimal mark is a comma, 25.000 is not the 25 that Arrow would make of it.
    plain = [_plain(part) for part in parts] if marks != {","} else [None]
    arrays = [each for each in plain if each is not None]
    if len(arrays) == len(parts):
        return np.concatenate(arrays)
    cells = _cells(parts, faults)
    numbers = known_numbers(cells, marks)
    for row, fault in number_faults(numbers, cells, marks, name, places.__getitem__):
        faults.setdefault(row, fault)
    return np.array(numbers, dtype=np.float64)


def _plain(cells: Any) -> NDArray[np.float64] | None:
    """The cells as an array, if all of them are numbers as programs write them."""
    if isinstance(cells, np.ndarray) and cells.ndim == 1:
        return cells
    if isinstance(cells, TextCells):
        with suppress(ValueError):
            return as_floats(cells.array)
    return None


def _cells(parts: list[Any], faults: Faults) -> list[Any]:
    """One column's cells. A row that could not be cut into cells has its error in each of them."""
    cells = [cell for part in parts for cell in _listed(part)]
    if CalibrantError in set(map(type, cells)):
        for row, cell in enumerate(cells):
            if isinstance(cell, CalibrantError):
                faults[row], cells[row] = cell, None
    return cells


def _listed(cells: Sequence[Any]) -> list[Any]:
    if isinstance(cells, np.ndarray):
        return list(cells.tolist())
    return list(cells[:])
