"""Reads the tables that name their columns and type their cells: JSON, Parquet and Feather."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.tables.formats import TextFile
from calibrant.io.tables.table import ROWS_AT_A_TIME, ROWS_SAMPLED, Batch, Row, Table


class JsonTable(Table):
    """JSON Lines, or one array of objects."""

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, TextFile(path)
        self.notes = self._file.notes
        first_objects = (each for _, each in islice(self._objects(), ROWS_SAMPLED))
        self.header = list(dict.fromkeys(chain.from_iterable(first_objects)))

    def rows(self) -> Iterator[Row]:
        return ((row, list(map(each.get, self.header))) for row, each in self._objects())

    def _objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        with self._file.open() as file:
            is_array = file.read(4096).lstrip().startswith("[")
            file.seek(0)
            for number, line in enumerate([file.read()] if is_array else file, start=1):
                try:
                    parsed = json.loads(line) if line.strip() else []
                except json.JSONDecodeError as error:
                    raise CalibrantError(
                        f"{self.path}, row {error.lineno if is_array else number}: not valid JSON "
                        f"({error.msg}). Write one object a line."
                    ) from error
                objects = parsed if isinstance(parsed, list) else [parsed]
                for row, each in enumerate(objects, start=1 if is_array else number):
                    if not isinstance(each, dict):
                        raise CalibrantError(f"{self.path}, row {row}: this is no JSON object.")
                    yield row, each


class ArrowTable(Table):
    """A Parquet or Feather file. Its rows are counted from 0, as pandas does."""

    def __init__(self, path: Path, kind: str) -> None:
        from pyarrow import ipc, parquet

        self.path, self.notes, self._is_parquet = path, [], kind == "parquet"
        with self._reading():
            options = {"page_checksum_verification": True, "buffer_size": 1 << 20}
            if self._is_parquet:
                self._file = parquet.ParquetFile(path, pre_buffer=False, **options)
            else:
                self._file = ipc.open_file(path).read_all()
            self._schema = self._file.schema_arrow if self._is_parquet else self._file.schema
            self.header = self._schema.names

    def rows(self) -> Iterator[Row]:
        return self.cells(range(len(self.header)))

    def cells(self, columns: Iterable[int]) -> Iterator[Row]:
        names = [self.header[at] for at in columns]
        with self._reading():
            batches = self._batches(list(set(names)))
            records = (record for batch in batches for record in batch.to_pylist())
            for number, record in enumerate(records):
                yield number, [record[name] for name in names]

    def batches(self) -> Iterator[Batch]:
        """Columns of numbers, and of lists of them, come as arrays."""
        done = 0
        with self._reading():
            for batch in self._batches(None):
                yield range(done, done + len(batch)), list(map(_values, batch.columns))
                done += len(batch)

    def class_names(self, column: str) -> tuple[str, ...]:
        """Return the names that Hugging Face's `datasets` records in the file's metadata."""
        try:
            described = json.loads(self._schema.metadata[b"huggingface"])
            return tuple(map(str, described["info"]["features"][column]["names"]))
        except (TypeError, KeyError, ValueError):
            return ()

    def _batches(self, names: list[str] | None) -> Any:
        if self._is_parquet:
            return self._file.iter_batches(ROWS_AT_A_TIME, columns=names, use_threads=False)
        return (self._file.select(names) if names else self._file).to_batches(ROWS_AT_A_TIME)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Arrow has an error class for each of its layers.
            cause = str(error).strip().partition("\n")[0]
            raise CalibrantError(f"{self.path} is corrupt ({cause}). Fetch it again.") from error


def _values(column: Any) -> Any:
    from pyarrow import types

    if types.is_floating(column.type):
        return as_floats(column)
    is_a_list = types.is_nested(column.type) and hasattr(column.type, "value_type")
    if is_a_list and types.is_floating(column.type.value_type) and not column.null_count:
        lengths = set(map(len, column))
        if len(lengths) == 1:
            return as_floats(column.flatten()).reshape(len(column), *lengths)
    return column.to_pylist()


def as_floats(array: Any) -> NDArray[np.float64]:
    """Convert an array of Arrow's, with NaN for a null. Raises `ValueError` for other text.

    Arrow's own `to_numpy` would first import pandas, which takes longer than most files do.
    """
    floats = array.cast("float64")
    if floats.null_count or not len(floats):
        return np.array(floats.to_pylist(), np.float64)
    return np.frombuffer(floats.buffers()[1], np.float64, len(floats), 8 * floats.offset)
