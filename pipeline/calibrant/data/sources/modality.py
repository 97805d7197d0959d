"""Tells whether a user's file or folder holds images, texts or a table, for the choice of preset.

It looks only at names and at the first rows. The readers then check the data as they always do.
"""

import zipfile
from itertools import islice
from pathlib import Path

from calibrant.data.sources.candidates import possible_texts
from calibrant.data.sources.columns import IMAGE_NAMES, TEXT_NAMES, header_names
from calibrant.data.sources.data_files import sample_format
from calibrant.data.sources.folder_files import files_below
from calibrant.data.sources.image_folders import looks_like_image
from calibrant.data.sources.records import ReadOptions
from calibrant.data.sources.split_files import find_tables
from calibrant.data.sources.table_files import path_column
from calibrant.io.storage.npz import read_header
from calibrant.io.tables.cells import as_number, find_column, plain_name
from calibrant.io.tables.ids import is_row_name
from calibrant.io.tables.reading import TABLE_FORMATS, open_table
from calibrant.io.tables.table import ROWS_SAMPLED, Table

# Beside texts there may be a label, its name, a split and the like. More columns make a table.
MOST_COLUMNS_BESIDE_TEXTS = 3
FEWEST_WORDS_OF_PROSE = 12  # in the mean. Names and addresses have fewer


def modality_of(path: Path) -> str:
    """Returns "image", "text", or "point" for a table or feature vectors."""
    if path.is_file():
        return _of_file(path)
    files, _ = files_below(path)
    tables = find_tables(files)
    if not tables or sum(map(looks_like_image, files)) > len(tables):
        return "image"
    return _of_file(max(tables, key=lambda file: file.stat().st_size))


def _of_file(path: Path) -> str:
    kind = sample_format(path)
    if kind == "npz":
        return _of_arrays(path)
    if kind in TABLE_FORMATS:
        return _of_table(open_table(path, kind, header_names(ReadOptions())))
    is_text = kind == "archive" and ("20news" in path.name or zipfile.is_zipfile(path))
    return "text" if is_text else "image"


def _of_arrays(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        largest = max(archive.infolist(), key=lambda member: member.file_size)
        with archive.open(largest) as file:
            shape, _, dtype = read_header(file)
    if dtype.kind in "US":
        return "text"
    return "image" if len(shape) > 2 else "point"


def _of_table(table: Table) -> str:
    rows = [cells for _, cells in islice(table.rows(), ROWS_SAMPLED)]
    if not rows:
        return "point"
    columns = list(zip(*rows, strict=True))
    picture = find_column(table.header, IMAGE_NAMES)
    if picture and isinstance(columns[table.header.index(picture)][0], bytes | dict):
        return "image"
    others = [at for at, title in enumerate(table.titles) if not is_row_name(title)]
    sentences = possible_texts(table, others)
    named = [at for at in others if plain_name(table.titles[at]) in TEXT_NAMES]
    if any(at in sentences for at in named):
        return "text"
    if path_column(table) is not None:
        return "image"
    is_narrow = len(others) <= 1 + MOST_COLUMNS_BESIDE_TEXTS
    numbers = [at for at in others if all(as_number(cell) is not None for cell in columns[at])]
    if is_narrow and len(numbers) <= 1 and (sentences or any(at not in numbers for at in named)):
        return "text"
    words = (sum(len(str(cell).split()) for cell in columns[at]) / len(rows) for at in sentences)
    return "text" if max(words, default=0) >= FEWEST_WORDS_OF_PROSE else "point"
