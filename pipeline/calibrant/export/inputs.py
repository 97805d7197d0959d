"""Reads the files and folders that `calibrant predict` is given, as a stream of samples.

They go through the same readers as a study's training data, so a sample means the same in both.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.data.pictures import Picture
from calibrant.data.sources.columns import header_names
from calibrant.data.sources.data_files import TABLE_SUFFIXES, read_file, sample_format
from calibrant.data.sources.folder_files import files_below
from calibrant.data.sources.image_folders import looks_like_image
from calibrant.data.sources.records import ReadOptions, Record, Records, not_read
from calibrant.data.sources.table_files import table_records
from calibrant.data.sources.table_rows import Columns
from calibrant.errors import CalibrantError
from calibrant.export.table_pieces import TableFile
from calibrant.export.values import column_kinds
from calibrant.io.tables.formats import TextFile
from calibrant.io.tables.reading import TABLE_FORMATS, open_table
from calibrant.messages import nearest_path

TABLES = (*TABLE_SUFFIXES, ".json")
Reader = Callable[[Path, list[str]], Iterator[Record]]  # reads one file, and adds to the notes


class Inputs:
    """Yields each sample in turn. One that cannot be read has the error for its value.

    A file of many samples is read through first, so that an error in it shows before any long work.
    The file then counts as one unreadable sample. If no file can be read, the first error is
    raised. `check` may take the place of `read` in that first pass.
    """

    def __init__(
        self,
        files: list[Path],
        read: Reader,
        is_single: Callable[[Path], bool],
        check: Callable[[Path, list[str]], None] | None = None,
    ) -> None:
        self._files, self._read = files, read
        self.notes: list[str] = []
        self._faults: dict[Path, CalibrantError] = {}
        for file in files:
            if is_single(file) and file.exists():
                continue
            try:
                require_paths([file])
                if check:
                    check(file, self.notes)
                    continue
                for _ in read(file, self.notes):
                    pass
            except (CalibrantError, OSError) as error:
                self._faults[file] = _explained(file, error)
        if self._faults.keys() >= {*files}:
            raise self._faults[files[0]]

    @property
    def readable_files(self) -> list[Path]:
        return [file for file in self._files if file not in self._faults]

    @property
    def unread_files(self) -> set[str]:
        return {str(file) for file in self._faults}

    def __iter__(self) -> Iterator[Record]:
        for file in self._files:
            try:
                if file in self._faults:
                    raise self._faults[file]
                yield from self._read(file, self.notes)
            except (CalibrantError, OSError) as error:
                yield Record(str(file), _explained(file, error))


def require_paths(paths: list[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise CalibrantError(f"'{path}' does not exist. {nearest_path(Path(), str(path))}")


def read_inputs(
    paths: list[Path], modality: str, preprocessing: dict[str, Any], text_column: str | None
) -> Inputs:
    """A table or an `.npz` file gives a sample a row. An image or a `.txt` file is one sample."""
    files, passed_over = [], []
    for path in paths:
        below, links = files_below(path) if path.is_dir() else ([path], [])
        wanted = [file for file in below if file == path or _is_sample(file, modality)]
        wanted = wanted or [file for file in below if file.name.lower().endswith(TABLES)]
        if not wanted:
            raise CalibrantError(f"{path} holds no {modality}s.")
        passed_over += [str(file) for file in sorted({*below, *links} - {*wanted})]
        files += wanted
    if "columns" in preprocessing:
        found = _table_inputs(files, column_kinds(preprocessing["columns"]))
    else:
        found = _single_inputs(files, modality, len(preprocessing.get("mean", ())), text_column)
    found.notes += not_read(passed_over, f"no {modality}")
    return found


def _table_inputs(files: list[Path], columns: Columns) -> Inputs:
    """The value of each record is a `TablePiece`, which holds many rows."""
    tables: dict[Path, TableFile] = {}

    def check(file: Path, notes: list[str]) -> None:
        tables[file] = TableFile(file, columns)
        notes += tables[file].notes

    def read(file: Path, _: list[str]) -> Iterator[Record]:
        return (Record(str(file), piece) for piece in tables[file].pieces())

    return Inputs(files, read, is_single=lambda _: False, check=check)


def _single_inputs(files: list[Path], modality: str, width: int, text_column: str | None) -> Inputs:
    options = ReadOptions(
        key="", labelled=False, text_column=text_column, modality=modality, keeps_faults=True
    )
    kind = {"image": Picture, "text": str, "point": np.ndarray}[modality]

    def read(file: Path, notes: list[str]) -> Iterator[Record]:
        for record in _read(file, options, notes):
            value = record.value
            if type(value) not in (kind, CalibrantError):
                raise CalibrantError(f"{file} holds no {modality}s, which this model reads.")
            if kind is np.ndarray and value.shape != (width,):
                raise CalibrantError(f"{record.place} is no vector of {width} numbers.")
            yield record

    return Inputs(files, read, lambda file: _is_sample(file, modality))


def _is_sample(file: Path, modality: str) -> bool:
    if modality == "image":
        return looks_like_image(file)
    return modality == "text" and file.suffix.lower() == ".txt"


def _read(file: Path, options: ReadOptions, notes: list[str]) -> Iterator[Record]:
    if looks_like_image(file):
        yield Record(str(file), Picture.of(str(file), str(file)))
    elif _is_sample(file, options.modality or ""):
        found = TextFile(file)
        with found.open() as text:
            yield Record(str(file), text.read())
        notes += found.notes
    elif (kind := sample_format(file)) in TABLE_FORMATS:
        table = open_table(file, kind, header_names(options), keeps_every_row=True)
        learned = Records()
        yield from table_records(table, None, options, learned)
        notes += learned.notes
    else:
        records_of_the_file = read_file(file, None, options)
        yield from records_of_the_file.records
        notes += records_of_the_file.notes


def _explained(file: Path, error: CalibrantError | OSError) -> CalibrantError:
    if isinstance(error, OSError):
        return CalibrantError(f"{file} cannot be read: {error.strerror}.")
    return error
