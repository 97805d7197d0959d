"""The files and folders that `calibrant predict` is given, as one list of samples."""

from pathlib import Path

from calibrant.data.pictures import Picture
from calibrant.data.sources.image_folders import files_below, looks_like_image
from calibrant.data.sources.local import TABLE_SUFFIXES, read_file
from calibrant.data.sources.records import ReadOptions, Record, Records, not_read
from calibrant.errors import CalibrantError
from calibrant.runtime.messages import nearest_path
from calibrant.tables.formats import encoding_notes, open_text, text_encoding

TABLES = (*TABLE_SUFFIXES, ".parquet", ".json")
KINDS = {"image": "Picture", "text": "str", "point": "ndarray"}


def read_inputs(paths: list[Path], modality: str, text_column: str | None) -> Records:
    """A table or an `.npz` file gives a sample a row. An image or a `.txt` file is one sample."""
    options = ReadOptions(key="", labelled=False, text_column=text_column)
    found, passed_over = Records(), []
    for path in paths:
        if not path.exists():
            raise CalibrantError(f"'{path}' does not exist. {nearest_path(Path(), str(path))}")
        files, links = files_below(path) if path.is_dir() else ([path], [])
        wanted = [file for file in files if file == path or _is_sample(file, modality)]
        wanted = wanted or [file for file in files if file.suffix.lower() in TABLES]
        if not wanted:
            raise CalibrantError(f"{path} holds no {modality}s.")
        passed_over += [str(file) for file in sorted({*files, *links} - {*wanted})]
        for file in wanted:
            more = _read(file, options)
            if type(more.records[0].value).__name__ != KINDS[modality]:
                raise CalibrantError(f"{file} holds no {modality}s, which this model reads.")
            found.records += more.records
            found.notes += more.notes
    found.notes += not_read(passed_over, f"no {modality}")
    return found


def _is_sample(file: Path, modality: str) -> bool:
    if modality == "image":
        return looks_like_image(file)
    return modality == "text" and file.suffix.lower() == ".txt"


def _read(file: Path, options: ReadOptions) -> Records:
    if looks_like_image(file):
        return Records([Record(str(file), Picture.of(str(file), str(file)))])
    if file.suffix.lower() != ".txt":
        return read_file(file, None, options)
    with open_text(file, encoding := text_encoding(file)) as text:
        return Records([Record(str(file), text.read())], encoding_notes(file, encoding))
