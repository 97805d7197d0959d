"""Opening a table of any format."""

from collections.abc import Collection
from pathlib import Path

from calibrant.tables.delimited import DelimitedTable
from calibrant.tables.table import Table
from calibrant.tables.typed import ArrowTable, JsonTable

TABLE_FORMATS = ("text", "json", "parquet", "feather")


def open_table(path: Path, kind: str, known: Collection[str]) -> Table:
    """`kind` is one of TABLE_FORMATS. A row of text that has `known` names is the header."""
    if kind == "text":
        return DelimitedTable(path, known)
    return JsonTable(path) if kind == "json" else ArrowTable(path, kind)
