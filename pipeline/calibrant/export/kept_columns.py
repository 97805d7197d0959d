"""`predict --keep`: copies columns of the input tables, such as a date, into the output."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import find_column, plain_name
from calibrant.io.tables.formats import file_format
from calibrant.io.tables.reading import TABLE_FORMATS, open_table
from calibrant.io.tables.table import Table
from calibrant.messages import nearest

OUR_COLUMNS = ("input", "predicted", "confidence", "abstain", "status", "set")


class KeptColumns:
    """Reads the tables a second time, in step with their answers."""

    def __init__(self, files: list[Path], names: list[str], known: list[str]) -> None:
        """`known` are the names by which the model's reader finds a table's header."""
        self._names = list(dict.fromkeys(names))
        for name in self._names:
            if plain_name(name) in OUR_COLUMNS or name.startswith("probability_"):
                raise CalibrantError(f"--keep: the output has a column {name} of its own.")
        self._known = known
        for file in files:
            self._columns(self._open(file))
        self._rows = (row for file in files for row in self._rows_of(file))
        self._files = {str(file) for file in files}

    def of(self, places: list[str]) -> dict[str, list[Any]]:
        """The cells of these rows. A file that could not be read has one place, and no cells."""
        rows = []
        for place in places:
            cells: list[Any] = [None] * len(self._names)
            if place.rpartition(", row ")[0] in self._files:
                cells = next((own for at, own in self._rows if at == place), cells)
            rows.append(cells)
        return {name: [row[at] for row in rows] for at, name in enumerate(self._names)}

    def _rows_of(self, file: Path) -> Iterator[tuple[str, list[Any]]]:
        table = self._open(file)
        try:
            for number, cells in table.cells(self._columns(table)):
                yield f"{file}, row {number}", [*map(_as_written, cells)]
        except CalibrantError:
            return  # The model's own reader reports it.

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
