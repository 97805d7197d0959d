"""Images with a table of their paths and labels. Class folders beside it must agree with it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from calibrant.data.groups import GroupColumnError
from calibrant.data.pictures import Picture
from calibrant.data.sources.columns import header_names
from calibrant.data.sources.origin_columns import possible_origins
from calibrant.data.sources.records import ReadOptions, Records
from calibrant.data.sources.table_files import path_column, table_records
from calibrant.errors import CalibrantError
from calibrant.tables.cells import plain_name
from calibrant.tables.formats import file_format
from calibrant.tables.labels import LABEL_NAMES
from calibrant.tables.reading import TABLE_FORMATS, open_table
from calibrant.tables.table import Table

SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".json", ".gz")
MOST_TRIED = 20  # More files than that are notes on single images, such as bounding boxes.


def find_listings(files: list[Path], options: ReadOptions) -> list[Table]:
    """Those with a column of images' paths and another beside it."""
    tables, found = [file for file in files if file.suffix.lower() in SUFFIXES], []
    for file in tables if len(tables) <= MOST_TRIED else ():
        with suppress(CalibrantError):
            if (kind := file_format(file)) in TABLE_FORMATS:
                table = open_table(file, kind, header_names(options))
                found += [table] * (len(table.header) > 1 and path_column(table) is not None)
    return found


def require_agreement(listing: Table, classes: dict[str, object], key: str) -> None:
    """`classes` has each image's by its folders. Some column must sort the images as folders do."""
    at = path_column(listing) or 0
    by_name = {Path(file).name: (label, Path(file).parent.name) for file, label in classes.items()}
    if len(by_name) < len(classes):
        by_name = {}
    rows = []
    for _, cells in listing.rows():
        listed = Path(str(cells[at]).strip())
        whole = str(listing.path.parent / listed)
        own = (classes[whole], listed.parent.name) if whole in classes else by_name.get(listed.name)
        rows += [(own, list(map(str, cells)))] if own else []
    names = listing.header
    labelled = [k for k, name in enumerate(names) if k != at and (not name or _is_label(name))]
    for column in labelled:
        for level in (0, 1):
            pairs = {(own[level], cells[column]) for own, cells in rows}
            if len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs}):
                return
    if labelled:
        raise CalibrantError(
            f"{listing.path} gives the images other classes than their folders do. Add one of "
            f"these to params.yaml:\n  {key}.label_column: "
            f"{names[labelled[0]] or labelled[0] + 1}   # by the listing\n  data.class_folder: "
            "outermost   # by the folders"
        )


def add_origins(found: Records, listings: list[Table], options: ReadOptions) -> None:
    """What the listings say of the groups and times of images whose folders gave their classes."""
    declared = [kind for kind in ("group", "time") if getattr(options, f"{kind}_column")]
    declared = [kind for kind in declared if not (kind == "time" and options.certifies)]
    if not declared:
        listings = [each for each in listings if possible_origins(each, _beside_the_paths(each))]
    options = replace(options, labelled=False, modality="image", keeps_faults=not declared)
    rows = (row for each in listings for row in table_records(each, None, options, Records()))
    listed = {
        Path(row.value.place).resolve(): row for row in rows if isinstance(row.value, Picture)
    }
    for at, record in enumerate(found.records if listings else ()):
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
