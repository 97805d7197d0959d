"""Handles listings: tables that give the paths of images, and their labels, groups or times.

Where the images also lie in a folder for each class, the listing and the folders must agree.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from calibrant.data.groups import GroupColumnError
from calibrant.data.pictures import Picture
from calibrant.data.sources.columns import header_names
from calibrant.data.sources.origin_columns import possible_origins
from calibrant.data.sources.records import ReadOptions, Records
from calibrant.data.sources.table_files import path_column, table_records
from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import plain_name
from calibrant.io.tables.formats import file_format
from calibrant.io.tables.labels import LABEL_NAMES
from calibrant.io.tables.reading import TABLE_FORMATS, open_table
from calibrant.io.tables.table import Table

SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".json", ".gz")
MOST_TRIED = 20  # More files than that are notes on single images, such as bounding boxes.


def find_listings(files: list[Path], options: ReadOptions) -> list[Table]:
    """Return the tables that have a column of images' paths and another beside it."""
    candidates = [file for file in files if file.suffix.lower() in SUFFIXES]
    if len(candidates) > MOST_TRIED:
        return []
    listings = []
    for file in candidates:
        with suppress(CalibrantError):
            kind = file_format(file)
            if kind in TABLE_FORMATS:
                table = open_table(file, kind, header_names(options))
                if len(table.header) > 1 and path_column(table) is not None:
                    listings.append(table)
    return listings


def require_agreement(listing: Table, classes: dict[str, object], key: str) -> None:
    """Raise unless a column of labels divides the images as their folders do.

    `classes` has each image's class according to its folders. The names need not be the same.
    """
    paths, names = path_column(listing) or 0, listing.header
    label_columns = [
        at for at, name in enumerate(names) if at != paths and (not name or _is_label(name))
    ]
    if not label_columns:
        return
    rows = list(_rows_with_folders(listing, paths, classes))
    for column in label_columns:
        by_class = {(label, str(cells[column])) for label, _, cells in rows}
        by_innermost = {(folder, str(cells[column])) for _, folder, cells in rows}
        if _is_one_to_one(by_class) or _is_one_to_one(by_innermost):
            return
    first = label_columns[0]
    raise CalibrantError(
        f"{listing.path} gives the images other classes than their folders do. Add one of these to "
        f"params.yaml:\n  {key}.label_column: {names[first] or first + 1}   # by the listing\n"
        "  data.class_folder: outermost   # by the folders"
    )


def _rows_with_folders(
    listing: Table, paths: int, classes: dict[str, object]
) -> Iterator[tuple[object, str, list[Any]]]:
    """Yield each listed image's class, its innermost folder's name, and its row's cells."""
    by_name = {Path(file).name: file for file in classes}
    names_are_unique = len(by_name) == len(classes)
    for _, cells in listing.rows():
        listed = Path(str(cells[paths]).strip())
        file = str(listing.path.parent / listed)
        if file in classes:
            yield classes[file], listed.parent.name, cells
        elif names_are_unique and listed.name in by_name:
            file = by_name[listed.name]
            yield classes[file], Path(file).parent.name, cells


def _is_one_to_one(pairs: set[tuple[Any, str]]) -> bool:
    return len(pairs) == len({left for left, _ in pairs}) == len({right for _, right in pairs})


def add_origins(found: Records, listings: list[Table], options: ReadOptions) -> None:
    """Add the listings' groups and times to images whose classes came from their folders."""
    declared = ["group"] if options.group_column else []
    if options.time_column and not options.certifies:
        declared.append("time")
    if not declared:
        listings = [each for each in listings if possible_origins(each, _beside_the_paths(each))]
    if not listings:
        return
    options = replace(options, labelled=False, modality="image", keeps_faults=not declared)
    rows = (row for each in listings for row in table_records(each, None, options, Records()))
    listed = {
        Path(row.value.place).resolve(): row for row in rows if isinstance(row.value, Picture)
    }
    for at, record in enumerate(found.records):
        if row := listed.get(Path(record.place).resolve()):
            found.records[at] = replace(record, group=row.group, time=row.time, context=row.context)
        elif declared:
            error_class = GroupColumnError if options.group_column else CalibrantError
            raise error_class(
                f"params.yaml: data.{declared[0]}_column: {listings[0].path} does not list "
                f"{record.place}. Add it."
            )


def _beside_the_paths(listing: Table) -> list[int]:
    paths = path_column(listing)
    return [at for at in range(len(listing.header)) if at != paths]


def _is_label(name: str) -> bool:
    return plain_name(name) in LABEL_NAMES
