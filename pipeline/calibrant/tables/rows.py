"""A table's rows, one at a time, each with the number that an editor would show for it."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.tables.formats import open_text

Row = tuple[int, list[Any]]
DELIMITERS = ("\t", ";", ",", "|")
SPACES = " "
LONGEST_CELL = 1 << 24
ROWS_AT_A_TIME = 256


def delimited_rows(path: Path, encoding: str, delimiter: str, quotes: bool = True) -> Iterator[Row]:
    """Counted from 1. Empty rows are passed over."""
    csv.field_size_limit(LONGEST_CELL)
    with open_text(path, encoding) as file:
        lines: Iterable[list[str]] = csv.reader(
            file,
            delimiter=delimiter,
            strict=True,
            skipinitialspace=delimiter != "\t",
            quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        )
        if delimiter == SPACES:
            lines = ([cell.strip('"') for cell in line.split()] for line in file)
        number = 0
        try:
            for number, cells in enumerate(lines, start=1):
                if any(cell.strip() for cell in cells):
                    yield number, cells
        except csv.Error as error:
            raise CalibrantError(
                f"{path}, row {number + 1}: {error}. A cell with a quotation mark must be in "
                "quotation marks, with the inner ones doubled."
            ) from error


def json_records(path: Path, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """JSON Lines, or one array of objects."""
    with open_text(path, encoding) as file:
        is_array = file.read(4096).lstrip().startswith("[")
        file.seek(0)
        for number, line in enumerate([file.read()] if is_array else file, start=1):
            if not line.strip():
                continue
            try:
                parsed = json.loads(line)
            except json.JSONDecodeError as error:
                row = error.lineno if is_array else number
                raise CalibrantError(
                    f"{path}, row {row}: not valid JSON ({error.msg}). Write one object a line."
                ) from error
            for row, record in enumerate(parsed, start=1) if is_array else [(number, parsed)]:
                if not isinstance(record, dict):
                    raise CalibrantError(f"{path}, row {row}: this is no JSON object.")
                yield row, record


class ParquetTable:
    """Its rows are counted from 0, as pandas does."""

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq

        self.path = path
        try:
            self._file = pq.ParquetFile(
                path, page_checksum_verification=True, buffer_size=1 << 20, pre_buffer=False
            )
            self.header: list[str] = self._file.schema_arrow.names
        except Exception as error:  # Arrow has an error class for each of its layers.
            raise self._corrupt(error) from error
        self.size: int = self._file.metadata.num_rows

    def batches(self, columns: list[str] | None = None) -> Iterator[Any]:
        try:
            yield from self._file.iter_batches(ROWS_AT_A_TIME, columns=columns, use_threads=False)
        except Exception as error:
            raise self._corrupt(error) from error

    def records(self, columns: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        try:
            yield from enumerate(row for each in self.batches(columns) for row in each.to_pylist())
        except UnicodeDecodeError as error:
            raise self._corrupt(error) from error

    def class_names(self, column: str) -> tuple[str, ...]:
        """As Hugging Face's `datasets` records them."""
        try:
            described = json.loads(self._file.schema_arrow.metadata[b"huggingface"])
            return tuple(map(str, described["info"]["features"][column]["names"]))
        except (TypeError, KeyError, ValueError):
            return ()

    def _corrupt(self, error: Exception) -> CalibrantError:
        cause = str(error).strip().partition("\n")[0]
        return CalibrantError(f"{self.path} is corrupt ({cause}). Fetch it again.")


def plain_name(name: str) -> str:
    """`True Label` and ` true-label` are one column, `true_label`."""
    return re.sub(r"[\s_.-]+", "_", name.casefold()).strip("_#\ufeff")


def find_column(header: Iterable[str], wanted: Iterable[str]) -> str | None:
    """The first of `wanted` that is there, as the header spells it."""
    names = list(header)
    for name in wanted:
        if found := [each for each in names if plain_name(each) == plain_name(name)]:
            return name if name in found else found[0]
    return None
