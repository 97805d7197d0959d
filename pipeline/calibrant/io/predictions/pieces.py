"""Feeds a file of new predictions to the reader a piece at a time, for `calibrant predict`.

The file need not fit in memory, and a row with a missing score costs only its own answer.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibrant.io.predictions.column_names import Role
from calibrant.io.predictions.declared import Declared, declared_scores
from calibrant.io.predictions.loading import from_table
from calibrant.io.predictions.nested import spread_nested_columns
from calibrant.io.predictions.prediction_file import (
    PredictionFile,
    header_names,
    interpret,
    read_raw_table,
)
from calibrant.io.predictions.raw_table import Column, RawTable
from calibrant.io.tables.cells import is_gap
from calibrant.io.tables.formats import file_format
from calibrant.io.tables.reading import TABLE_FORMATS, open_table
from calibrant.io.tables.table import ROWS_AT_A_TIME

CELLS_AT_A_TIME, MOST_BATCHES = 1 << 18, 32
# If more rows than this share lie outside 0 to 1, the file holds another kind of number.
MOST_BAD_ROWS = 0.2


class BadRow(NamedTuple):
    id: str | None
    place: str


@dataclass(frozen=True)
class Piece:
    """`size` rows of a file. `file` has those that can be read, and `bad_rows` the rest by
    position.
    """

    file: PredictionFile | None
    size: int
    bad_rows: dict[int, BadRow]


def read_in_pieces(path: Path, kind: str | None, declared: Declared) -> Iterator[Piece]:
    """Read a file without its labels. The first readable piece settles what the columns mean."""
    is_first = True
    for table in _raw_pieces(path, declared):
        if is_first:
            declared = declared.within(table, needs_labels=False)
        else:
            table.notes = []
        are_fractions = kind == "probabilities" or bool(declared.predicted or declared.correct)
        is_bad = _lacks_a_score(table, declared, are_fractions)
        bad_rows, file = _described(table, is_bad), None
        if not is_bad.all():
            readable = _without(table, is_bad) if bad_rows else table
            file = interpret(readable, None, kind, None, declared, is_optional=False)
            scores = declared.scores or file.columns.scores
            declared = replace(file.columns, scores=scores, correct=declared.correct)
            is_first = False
        yield Piece(file, len(is_bad), bad_rows)


def _raw_pieces(path: Path, declared: Declared) -> Iterator[RawTable]:
    file_kind = file_format(path) if path.is_file() else ""
    if file_kind not in TABLE_FORMATS:
        yield read_raw_table(path, declared)
        return
    table = open_table(path, file_kind, header_names(declared), keeps_every_row=True)
    batches = table.batches()
    count = min(1 + CELLS_AT_A_TIME // (len(table.header) * ROWS_AT_A_TIME), MOST_BATCHES)
    # The first piece is read even if it is empty, so that a file without rows is refused.
    yield spread_nested_columns(from_table(table, islice(batches, count)))
    while more := list(islice(batches, count)):
        yield spread_nested_columns(from_table(table, iter(more)))


def _described(table: RawTable, is_bad: NDArray[np.bool_]) -> dict[int, BadRow]:
    id_columns = [each for each in table.columns if each.role is Role.ID and each.cells]
    ids = id_columns[0].ids if id_columns else None
    return {
        row: BadRow(ids[row] if ids else None, table.place(row))
        for row in np.flatnonzero(is_bad).tolist()
    }


def _lacks_a_score(table: RawTable, declared: Declared, are_fractions: bool) -> NDArray[np.bool_]:
    """Flag the rows with a missing or impossible score, or without a predicted label."""
    if all(each.values is None and not any(each.cells or [1]) for each in table.columns):
        return np.ones(len(table.rows), bool)
    # Where no column is declared, any that holds fractions may be a score.
    columns = [each for each in table.columns if each.has_fractions]
    if declared.scores:
        columns = list(declared_scores(table, declared.scores).columns)
    size = columns[0].size if columns else len(table.rows)
    found = np.zeros(size, bool)
    for each in columns:
        if each.values is None or each.size != size:
            continue
        values = each.values.reshape(size, -1)
        found |= (np.isnan(values) | np.isposinf(values)).any(axis=1)
        is_outside = ((values < 0) | (values > 1)).any(axis=1)
        if are_fractions and declared.scores and is_outside.mean() < MOST_BAD_ROWS:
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
