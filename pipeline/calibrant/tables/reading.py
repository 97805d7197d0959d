"""Opening a table of any format."""

from collections.abc import Collection
from pathlib import Path

from calibrant.tables.delimited import DelimitedTable
from calibrant.tables.table import Table
from calibrant.tables.typed import ArrowTable, JsonTable

TABLE_FORMATS = ("text", "json", "parquet", "feather")


def open_table(
    path: Path, kind: str, known: Collection[str], keeps_every_row: bool = False
) -> Table:
    """`kind` is one of TABLE_FORMATS. A row of text that has `known` names is the header.

    Where each row must get an answer, in its place, a table `keeps_every_row`. That includes empty
    ones, and those with too few or too many cells, each of whose cells is then the error.
    """
    if kind == "text":
        return DelimitedTable(path, known, keeps_every_row)
    return JsonTable(path) if kind == "json" else ArrowTable(path, kind)
