"""`predict --keep`: copies columns of the input tables, such as a date, into the output."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import find_column, plain_name
from calibrant.io.tables.formats import file_format
from calibrant.io.tables.reading import TABLE_FORMATS, open_table
from calibrant.io.tables.table import Table
from calibrant.messages import nearest

OUR_COLUMNS = ("input", "predicted", "confidence", "abstain", "status", "set")
OUT_OF_STEP = "--keep: the tables' rows do not pair off with the answers. Remove any empty rows."


class KeptColumns:
    """Reads the tables a second time, in step with their answers."""

    def __init__(self, files: list[Path], names: list[str], known: Collection[str]) -> None:
        """`known` are the names by which the model's reader finds a table's header."""
        self._names = list(dict.fromkeys(names))
        for name in self._names:
            if plain_name(name) in OUR_COLUMNS or name.startswith("probability_"):
                raise CalibrantError(f"--keep: the output has a column {name} of its own.")
        self._known = known
        for file in files:
            self._columns(self._open(file))
        self._rows = (row for file in files for row in self._rows_of(file))

    def of(self, places: list[str], unread: Collection[str]) -> dict[str, list[Any]]:
        """The cells of the next rows. Each of the `unread` files has one place, and no cells."""
        none = [None] * len(self._names)
        rows = [none if place in unread else next(self._rows, None) for place in places]
        if None in rows:
            raise CalibrantError(OUT_OF_STEP)
        return dict(zip(self._names, map(list, zip(*rows, strict=True)), strict=True))

    def finish(self) -> None:
        if next(self._rows, None):
            raise CalibrantError(OUT_OF_STEP)

    def _rows_of(self, file: Path) -> Iterator[list[Any]]:
        table = self._open(file)
        return ([*map(_as_written, cells)] for _, cells in table.cells(self._columns(table)))

    def _open(self, file: Path) -> Table:
        kind = file_format(file)
        if kind not in TABLE_FORMATS:
            raise CalibrantError(f"--keep: {file} is no table, and so has no columns.")
        return open_table(file, kind, self._known, keeps_every_row=True)

    def _columns(self, table: Table) -> list[int]:
        found = []
        for name in self._names:
            title = find_column(table.header, [name])
            if title is None:
                advice = nearest(name, table.titles)
                raise CalibrantError(f"--keep: {table.path} has no column {name!r}. {advice}")
            found.append(table.header.index(title))
        return found


def _as_written(cell: Any) -> str | None:
    return None if isinstance(cell, CalibrantError | None) else str(cell)
