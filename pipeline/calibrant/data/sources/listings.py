"""Finds the listings in a folder of images: the tables with a column that names the images."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from calibrant.data.sources.columns import IMAGE_NAMES, PATH_NAMES, header_names
from calibrant.data.sources.folder_files import FolderFiles
from calibrant.data.sources.image_finder import ImageFinder
from calibrant.data.sources.image_folders import IMAGE_SUFFIX
from calibrant.data.sources.questions import adding, choices
from calibrant.data.sources.records import ReadOptions, not_read
from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import name_in_words
from calibrant.io.tables.formats import file_format
from calibrant.io.tables.reading import TABLE_FORMATS, open_table
from calibrant.io.tables.split_names import split_in_name
from calibrant.io.tables.table import Row, Table
from calibrant.messages import summarize_names

SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".json", ".gz", ".parquet", ".lst")
MOST_TRIED = 20  # More files than that are notes on single images or classes.
ROWS_LOOKED_AT = 10
USUAL_NAMES = (*IMAGE_NAMES, *PATH_NAMES, "image_name", "img_id", "img_path", "file_path", "id")
# Such files name images, but what stands beside the names is not their true class.
NO_LABELS = re.compile(r"(.*_)?(submissions?|predictions?|preds|b?box(es)?|landmarks)(_.*)?")


@dataclass
class Listing(Table):
    """A listing in memory. `files` has the image of each row of `body`, if it names just one."""

    path: Path
    header: list[str]
    notes: list[str]
    column: int  # the one that names the images
    split: str | None  # the one that the listing's name or folder gives
    body: list[Row]
    files: list[Path | None]
    names_of: dict[str, tuple[str, ...]] = field(default_factory=dict)
    one_hot: list[str] = field(default_factory=list)  # the columns that `label` was made from

    def rows(self) -> Iterator[Row]:
        return iter(self.body)

    def class_names(self, column: str) -> tuple[str, ...]:
        return self.names_of.get(column, ())

    def only(self, kept: Sequence[bool]) -> "Listing":
        """Return the listing with only these of its rows."""
        rows = [at for at, is_kept in enumerate(kept) if is_kept]
        return replace(
            self, body=[self.body[at] for at in rows], files=[self.files[at] for at in rows]
        )


class _PathsAndWords(Table):
    """A file of lines such as `my cats/1.jpg tabby cat`, in which only the suffix ends the path."""

    LINE = re.compile(rf"(?P<path>.+?{IMAGE_SUFFIX.pattern}) +(?P<label>.+)", re.IGNORECASE)

    def __init__(self, lines: Table) -> None:
        self.path, self.header, self.notes, self._lines = lines.path, ["", ""], lines.notes, lines

    @classmethod
    def fits(cls, table: Table) -> bool:
        if table.header != [""]:
            return False
        rows = islice(table.rows(), ROWS_LOOKED_AT)
        return _most([bool(cls.LINE.fullmatch(str(cell))) for _, (cell,) in rows])

    def rows(self) -> Iterator[Row]:
        for number, (line,) in self._lines.rows():
            parts = self.LINE.fullmatch(line)
            yield number, [parts["path"], parts["label"]] if parts else [line, ""]


@dataclass(frozen=True)
class Listings:
    """A folder's listings. `passed_over` says why other tables that might be one are none.

    `without_labels` are the tables that were not opened because of their names.
    """

    found: list[Listing]
    passed_over: list[str]
    finder: ImageFinder
    without_labels: list[Path]


def find_listings(below: FolderFiles, images: list[Path], options: ReadOptions) -> Listings:
    candidates = _candidates(below.files, images)
    finder = ImageFinder(below.folder, images if candidates else ())
    left_out = ImageFinder(below.folder, below.ignored if candidates else ())
    without_labels = [file for file in candidates if NO_LABELS.fullmatch(name_in_words(file.stem))]
    notes = not_read(list(map(str, without_labels)), "named for submissions, predictions or boxes")
    listings = Listings([], notes, finder, without_labels)
    for file in candidates:
        if file in without_labels:
            continue
        try:
            if (kind := file_format(file)) not in TABLE_FORMATS:
                continue
            table = open_table(file, kind, [*header_names(options), *USUAL_NAMES])
            table = _PathsAndWords(table) if _PathsAndWords.fits(table) else table
            first_rows = [cells for _, cells in islice(table.rows(), ROWS_LOOKED_AT)]
        except CalibrantError as error:
            if file.suffix.lower() not in (".txt", ".json"):
                listings.passed_over.append(str(error))
            continue
        column = _image_column(table, first_rows, (finder, left_out), options)
        if column is not None:
            listings.found.append(_listing(below, table, column, finder, left_out))
    return listings


def _candidates(files: list[Path], images: list[Path]) -> list[Path]:
    """Return the outermost tables, without those that are named after one image, as YOLO's are."""
    tables = [file for file in files if file.suffix.lower() in SUFFIXES]
    stems = {file.stem for file in images} if tables else set()
    tables = [file for file in tables if file.stem not in stems]
    tried: list[Path] = []
    for depth, count in sorted(Counter(len(file.parts) for file in tables).items()):
        level = [file for file in tables if len(file.parts) == depth]
        if len(tried) + count > MOST_TRIED:
            level = [file for file in level if file.stem == "metadata"]
        tried += level
    return sorted(tried)


def _image_column(
    table: Table, rows: list[list[Any]], finders: Sequence[ImageFinder], options: ReadOptions
) -> int | None:
    """Return the column whose cells are images' names. Among several, a usual name decides."""
    with_suffix, without = [], []
    for at, cells in enumerate(zip(*rows, strict=True)):
        if options.lists("ignore_columns", table.titles[at]):
            continue
        texts = [str(cell).strip() if isinstance(cell, str | int) else "" for cell in cells]
        if _most([bool(IMAGE_SUFFIX.fullmatch(Path(text).suffix.lower())) for text in texts]):
            with_suffix.append(at)
        elif _may_be_ids(table, at, texts):
            is_found = [any(each.find(table.path, text) for each in finders) for text in texts]
            without += [at] if _most(is_found) else []
    columns = with_suffix or without
    if len(columns) > 1:
        # Addresses from which the images were fetched end as their names do.
        columns = [at for at in columns if "://" not in str(rows[0][at])] or columns
    named = [at for at in columns if name_in_words(table.header[at]) in USUAL_NAMES]
    if len(columns) > 1 and not named:
        titles = [table.titles[at] for at in columns]
        lines = {adding("ignore_columns", title, options): "it names others" for title in titles}
        raise CalibrantError(
            f"{table.path}: {summarize_names(titles)} could each name the images. {choices(lines)}"
        )
    # Of a file's name and its path, the path is the surer.
    return max(named or columns, key=lambda at: len(str(rows[0][at])), default=None)


def _may_be_ids(table: Table, at: int, texts: list[str]) -> bool:
    """Labels and counts can equal the names of numbered files, so numbers need a fitting title."""
    if not _most([texts.count(text) == 1 for text in texts]):
        return False
    is_titled = name_in_words(table.header[at]) in USUAL_NAMES
    is_first_of_bare = at == 0 and not any(table.header)
    return is_titled or is_first_of_bare or not all(map(str.isdecimal, texts))


def _most(truths: list[bool]) -> bool:
    return 2 * sum(truths) > len(truths)


def _listing(
    below: FolderFiles, table: Table, column: int, finder: ImageFinder, left_out: ImageFinder
) -> Listing:
    """Read a table's rows, except those whose images `ignore_files` leaves out."""
    header, rows = list(table.header), list(table.rows())
    if header[column] and finder.find(table.path, header[column]):
        # The first row names an image, so it is a sample and no header.
        header, rows = [""] * len(header), [(rows[0][0] - 1, [*header]), *rows]
    named = map(split_in_name, reversed(table.path.relative_to(below.folder).with_suffix("").parts))
    split = next(filter(None, named), None)
    listing = Listing(table.path, header, table.notes, column, split, body=[], files=[])
    listing.names_of = {name: table.class_names(name) for name in header}
    ignored = set(below.ignored)
    for number, cells in rows:
        found = finder.find(table.path, cells[column])
        if not ignored.intersection(found or left_out.find(table.path, cells[column])):
            listing.body.append((number, cells))
            listing.files.append(found[0] if len(found) == 1 else None)
    return listing
