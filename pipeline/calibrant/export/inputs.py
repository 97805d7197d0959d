"""The files and folders that `calibrant predict` is given, as one list of samples."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from calibrant.data.pictures import Picture
from calibrant.data.sources.image_folders import files_below, looks_like_image
from calibrant.data.sources.local import TABLE_SUFFIXES, read_file
from calibrant.data.sources.records import ReadOptions, Record, Records, TableRow, not_read
from calibrant.errors import CalibrantError
from calibrant.runtime.messages import nearest_path
from calibrant.tables.formats import TextFile

TABLES = (*TABLE_SUFFIXES, ".parquet", ".json")
KINDS = {"image": "Picture", "text": "str", "point": "ndarray TableRow"}


def read_inputs(
    paths: list[Path], modality: str, text_column: str | None, columns: list[str] | None = None
) -> Records:
    """A table or an `.npz` file gives a sample a row. An image or a `.txt` file is one sample.

    The value of an image that cannot be opened is the error. `columns` are a table model's.
    """
    options = ReadOptions("", False, text_column=text_column, modality=modality, columns=columns)
    found, passed_over = Records(), []
    for path in paths:
        if not path.exists():
            raise CalibrantError(f"'{path}' does not exist. {nearest_path(Path(), str(path))}")
        files, links = files_below(path) if path.is_dir() else ([path], [])
        wanted = [file for file in files if file == path or _is_sample(file, modality)]
        wanted = wanted or [file for file in files if file.name.lower().endswith(TABLES)]
        if not wanted:
            raise CalibrantError(f"{path} holds no {modality}s.")
        passed_over += [str(file) for file in sorted({*files, *links} - {*wanted})]
        for file in wanted:
            more = _read(file, options)
            if type(more.records[0].value).__name__ not in [
                *KINDS[modality].split(),
                "CalibrantError",
            ]:
                raise CalibrantError(f"{file} holds no {modality}s, which this model reads.")
            found.records += more.records
            found.notes += more.notes
    found.notes += not_read(passed_over, f"no {modality}")
    return found


def answer_the_readable(
    predict: Callable[[list[Any]], Any], records: list[Record]
) -> tuple[Any, list[int], list[CalibrantError]]:
    """The answers, the rows that they are for, and why the others have none."""
    values = [each if isinstance(each.value, TableRow) else each.value for each in records]

    def answered() -> tuple[Any, list[int], list[CalibrantError]]:
        rows = [at for at, each in enumerate(values) if not isinstance(each, CalibrantError)]
        faults = [each for each in values if isinstance(each, CalibrantError)]
        return predict([values[at] for at in rows]), rows, faults

    with suppress(CalibrantError):
        return answered()
    # An image that is cut short shows only when it is decoded.
    for at, picture in enumerate(values):
        try:
            if isinstance(picture, Picture):
                picture.pixels((1, 1, 1))
        except CalibrantError as error:
            values[at] = error
    return answered()


def _is_sample(file: Path, modality: str) -> bool:
    if modality == "image":
        return looks_like_image(file)
    return modality == "text" and file.suffix.lower() == ".txt"


def _read(file: Path, options: ReadOptions) -> Records:
    if looks_like_image(file):
        try:
            return Records([Record(str(file), Picture.of(str(file), str(file)))])
        except CalibrantError as error:
            return Records([Record(str(file), error)])
    if file.suffix.lower() != ".txt" or options.modality != "text":
        return read_file(file, None, options)
    with (found := TextFile(file)).open() as text:
        return Records([Record(str(file), text.read())], found.notes)
