"""Reading new predictions a piece at a time, so that a row with a gap costs only its own answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.choosing import declared_scores
from calibrant.audit.label_files import ids
from calibrant.audit.prediction_file import HEADER_NAMES, PredictionFile, interpret, read_raw_table
from calibrant.audit.raw_table import Column, RawTable, from_table
from calibrant.audit.readings import Declared
from calibrant.tables.cells import is_gap
from calibrant.tables.formats import file_format
from calibrant.tables.reading import TABLE_FORMATS, open_table
from calibrant.tables.table import ROWS_AT_A_TIME

CELLS_AT_A_TIME, MOST_BATCHES = 1 << 18, 32
FEW = 0.2


@dataclass(frozen=True)
class Piece:
    """`file` has the rows that can be read, if any can.

    `faults` has the others by their positions in the piece, each with its id and its place.
    """

    file: PredictionFile | None
    size: int
    faults: dict[int, tuple[str | None, str]]


def read_in_pieces(path: Path, kind: str | None, declared: Declared) -> Iterator[Piece]:
    """Without labels. A table is never held whole, and its first piece settles the columns."""
    is_first = True
    for raw in _raw_pieces(path, declared):
        declared = declared.within(raw) if is_first else declared
        is_broken = _lacks_a_score(
            raw, declared, kind == "probabilities" or bool(declared.predicted)
        )
        names = next((ids(c) for c in raw.columns if c.role == "name" and c.cells), None)
        faults = {
            at: (names[at] if names else None, raw.place(at))
            for at in np.flatnonzero(is_broken).tolist()
        }
        file = None
        if not is_broken.all():
            raw = _without(raw, is_broken) if faults else raw
            raw.notes = raw.notes if is_first else []
            file = interpret(raw, None, kind, None, declared, is_optional=False)
            declared = replace(file.columns, scores=declared.scores or file.columns.scores)
            is_first = False
        yield Piece(file, len(is_broken), faults)


def _raw_pieces(path: Path, declared: Declared) -> Iterator[RawTable]:
    if not path.is_file() or (file_kind := file_format(path)) not in TABLE_FORMATS:
        yield read_raw_table(path, declared)
        return
    known = [*HEADER_NAMES, *filter(None, [declared.label])]
    table = open_table(path, file_kind, known, keeps_every_row=True)
    batches, is_first = table.batches(), True
    count = 1 + CELLS_AT_A_TIME // (len(table.header) * ROWS_AT_A_TIME)
    while (some := list(islice(batches, min(count, MOST_BATCHES)))) or is_first:
        yield from_table(table, iter(some))
        is_first = False


def _lacks_a_score(table: RawTable, declared: Declared, are_fractions: bool) -> NDArray[np.bool_]:
    """Where no column is declared, any that holds fractions may be a score."""
    if all(each.values is None and not any(each.cells or [1]) for each in table.columns):
        return np.ones(len(table.rows), bool)
    columns = [each for each in table.columns if each.has_fractions]
    if declared.scores:
        columns = list(declared_scores(table, declared.scores).columns)
    size = columns[0].size if columns else len(table.rows)
    found = np.zeros(size, bool)
    for each in (each for each in columns if each.values is not None and each.size == size):
        values = np.reshape(each.values, (size, -1))  # type: ignore[arg-type]
        found |= (np.isnan(values) | np.isposinf(values)).any(axis=1)
        is_outside = ((values < 0) | (values > 1)).any(axis=1)
        # Where many are, the file holds another kind of number, and is refused as a whole.
        if are_fractions and declared.scores and is_outside.mean() < FEW:
            found |= is_outside
    for each in table.columns:
        if each.title == declared.predicted and each.cells:
            found |= np.array([is_gap(cell) for cell in each.cells])
    return found


def _without(table: RawTable, rows: NDArray[np.bool_]) -> RawTable:
    kept = np.flatnonzero(~rows)

    def shortened(column: Column) -> Column:
        if column.size != len(rows):
            return column
        values = None if column.values is None else column.values[kept]
        cells = None if column.cells is None else [column.cells[at] for at in kept]
        return Column(
            column.title, column.name, values, cells, column.fault if column.is_wide else None
        )

    numbers = [table.rows[at] for at in kept]
    return replace(table, columns=list(map(shortened, table.columns)), rows=numbers, block=None)
