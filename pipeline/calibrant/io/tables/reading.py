"""Opens a user's table with the reader for its format."""

from collections.abc import Collection
from pathlib import Path

from calibrant.io.tables.delimited import DelimitedTable
from calibrant.io.tables.table import Table
from calibrant.io.tables.typed import ArrowTable, JsonTable

TABLE_FORMATS = ("text", "json", "parquet", "feather")


def open_table(
    path: Path, kind: str, known: Collection[str], keeps_every_row: bool = False
) -> Table:
    """`kind` is one of TABLE_FORMATS. In text, `known` names help to find the header.

    Set `keeps_every_row` where each row must get an answer in its place. Empty rows are then kept,
    and a row with too few or too many cells has the error in each of its cells.
    """
    if kind == "text":
        return DelimitedTable(path, known, keeps_every_row)
    return JsonTable(path) if kind == "json" else ArrowTable(path, kind)
