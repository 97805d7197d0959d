"""Hands one file of samples to the reader of its format."""

from pathlib import Path

from calibrant.data.sources.array_files import read_array_file
from calibrant.data.sources.records import ReadOptions, Records
from calibrant.data.sources.table_files import read_table
from calibrant.errors import CalibrantError
from calibrant.io.tables.formats import file_format
from calibrant.io.tables.reading import TABLE_FORMATS

FORMATS = (
    "folders of images; CSV, TSV, JSON Lines, Parquet or Feather; .npz; the official archive of "
    "CIFAR (Python version), 20 Newsgroups or Web of Science; or SVHN's .mat files"
)
TABLE_SUFFIXES = (
    *(".parquet", ".feather", ".npz", ".csv", ".tsv", ".jsonl", ".ndjson"),
    *(".csv.gz", ".tsv.gz", ".jsonl.gz"),
)
# A file with such an ending that turns out to be text is an error page, not a table.
BINARY_SUFFIXES = (".parquet", ".mat", ".tar.gz", ".zip", ".npz")


def read_file(path: Path, split: str | None, options: ReadOptions) -> Records:
    kind = sample_format(path)
    if kind == "npz":
        return read_array_file(path, split, options)
    if kind not in TABLE_FORMATS:
        raise _unknown(path)
    return read_table(path, kind, split, options)


def sample_format(path: Path) -> str:
    kind = file_format(path)
    if kind == "binary" or (kind in ("text", "json") and with_suffix([path], *BINARY_SUFFIXES)):
        raise _unknown(path)
    return kind


def with_suffix(files: list[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.name.lower().endswith(suffixes)]


def _unknown(path: Path) -> CalibrantError:
    return CalibrantError(
        f"{path} is empty or corrupt, or in no format that Calibrant reads: {FORMATS}."
    )
