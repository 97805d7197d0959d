"""Reads images with the labels that listings give them, in one column or in one for each class."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from calibrant.data.sources.folder_files import ADD_ONE, ignoring
from calibrant.data.sources.listings import USUAL_NAMES, Listing, Listings
from calibrant.data.sources.questions import quoted
from calibrant.data.sources.records import ReadOptions, Record, Records, not_read
from calibrant.data.sources.table_files import table_records
from calibrant.errors import CalibrantError, SettingError
from calibrant.io.objections.folders import Placed, file_pattern
from calibrant.io.tables.cells import category_key, find_column, is_gap, name_in_words, plain_name
from calibrant.io.tables.labels import LABEL_NAMES
from calibrant.io.tables.split_names import split_named
from calibrant.messages import summarize_names

MOST_CHOICES = 8
FEW_STRAYS = 0.1  # of a column's cells


def other_columns(listing: Listing, options: ReadOptions) -> list[int]:
    """Return the columns that could hold labels: those that no name or key gives another use."""
    declared = [options.group_column, options.time_column, options.split_column]
    taken = {"split", *USUAL_NAMES, *(plain_name(str(each)) for each in declared if each)}
    has_header = any(listing.header)
    return [
        at
        for at, name in enumerate(listing.header)
        if at != listing.column
        and (name or not has_header)
        and plain_name(name) not in taken
        and at + 1 not in declared
        and not all(is_gap(row[at]) for _, row in listing.body)
        and not options.lists("ignore_columns", listing.titles[at])
    ]


def named_labels(listing: Listing, options: ReadOptions) -> list[int]:
    """Return the declared column of labels, or else those of a usual name or of none at all."""
    if chosen := options.label_column:
        if name := find_column(listing.header, [str(chosen)]):
            return [listing.header.index(name)]
        is_position = str(chosen).isdecimal() and 0 < int(chosen) <= len(listing.header)
        return [int(chosen) - 1] if is_position else []
    if any(listing.header):
        others = other_columns(listing, options)
        return [at for at in others if plain_name(listing.header[at]) in LABEL_NAMES]
    return recurring_columns(listing, options)


def recurring_columns(listing: Listing, options: ReadOptions) -> list[int]:
    """Return the other columns, without those that only count the images or describe each one."""
    return [
        at
        for at in other_columns(listing, options)
        if len({str(row[at]) for _, row in listing.body}) < len(listing.body)
    ]


def with_one_label(listing: Listing, options: ReadOptions) -> Listing:
    """Turn a column of 0 and 1 for each class into one column of labels, if there are no others.

    A listing in which an image has several classes, or none, is returned as it is.
    """
    columns = _class_columns(listing, options)
    if not columns or _first_without_one_class(listing, columns):
        return listing
    body = []
    for number, cells in listing.body:
        chosen = next(at for at in columns if category_key(cells[at]) == "1")
        body.append((number, [*cells, listing.header[chosen].strip()]))
    one_hot = [listing.header[at].strip() for at in columns]
    return replace(listing, header=[*listing.header, "label"], body=body, one_hot=one_hot)


def _class_columns(listing: Listing, options: ReadOptions) -> list[int]:
    columns = other_columns(listing, options)
    # Y is also a class among letters.
    has_labels = any(plain_name(listing.header[at]) != "y" for at in named_labels(listing, options))
    if options.label_column or has_labels or not any(listing.header) or len(columns) < 2:
        return []
    return columns if columns == _of_zeros_and_ones(listing, columns) else []


def _of_zeros_and_ones(listing: Listing, columns: list[int]) -> list[int]:
    return [
        at for at in columns if all(category_key(row[at]) in ("0", "1") for _, row in listing.body)
    ]


def _stray_cell(listing: Listing, columns: list[int]) -> str | None:
    """Describe the first cell that is neither 0 nor 1, in a column where nearly all are."""
    for at in columns:
        strays = [row for row in listing.body if category_key(row[1][at]) not in ("0", "1")]
        if 0 < len(strays) <= FEW_STRAYS * len(listing.body):
            number, cells = strays[0]
            return f"row {number} has {cells[at]!r:.30} in {listing.titles[at]}"
    return None


def _first_without_one_class(listing: Listing, columns: list[int]) -> tuple[int, int] | None:
    """Return the number of the first row that has not exactly one 1, and how many it has."""
    for number, cells in listing.body:
        ones = sum(category_key(cells[at]) == "1" for at in columns)
        if ones != 1:
            return number, ones
    return None


def read_listed(
    folder: Path, listings: Listings, images: Sequence[Placed], options: ReadOptions
) -> Records:
    """Read the images that the listings with labels name. Their folders may give their splits."""
    found = Records()
    first_listed: dict[Path, tuple[Listing, Record]] = {}
    repeats = 0
    chosen = _by_split(folder, listings.found, options)
    unused = {each.path for each in listings.found} - {each.path for each, _ in chosen}
    found.notes += not_read(sorted(map(str, unused)), "not the labels of a split")
    for listing, split in chosen:

        def picture(cells: list[Any], place: str, path: Path = listing.path) -> Any:
            return listings.finder.picture(path, cells[0], place)

        own = replace(_with_positions(listing, options), first_table=found.first_table)
        for record in list(listing_records(listing, split, own, found, picture)):
            first = first_listed.setdefault(Path(record.value.place), (listing, record))
            if first[1] is record:
                found.records.append(record)
            else:
                _require_a_mere_repeat(folder, first, (listing, record), options)
                repeats += 1
        if listing.one_hot:
            # The table's own description would name the column `label`, which the file lacks.
            found.understood[-1] = (
                f"{listing.path}: labels from the columns {summarize_names(listing.one_hot)}, "
                f"samples from {listing.titles[listing.column]}"
            )
    if repeats:
        found.notes.append(f"{repeats:,} rows repeat an image with its label, and are left out.")
    splits = {each.file: each.split for each in images}
    of_folders = [splits.get(Path(each.value.place)) for each in found.records]
    if all(of_folders) and "train" in of_folders and not any(each.split for each in found.records):
        pairs = zip(found.records, of_folders, strict=True)
        found.records = [replace(record, split=split) for record, split in pairs]
    return found


def _with_positions(listing: Listing, options: ReadOptions) -> ReadOptions:
    """Without a header, a column of splits' names gives the splits, and the other the labels."""
    if any(listing.header):
        return options
    for at in other_columns(listing, options):
        values = {str(row[at]) for _, row in listing.body}
        if len(values) > 1 and all(map(split_named, values)) and not options.split_column:
            options = replace(options, split_column=at + 1)
    columns = other_columns(listing, options)
    if options.label_column:
        return options
    if len(columns) != 1:
        raise which_labels(listing, options)
    return replace(options, label_column=columns[0] + 1)


def listing_records(
    listing: Listing,
    split: str | None,
    options: ReadOptions,
    found: Records,
    read: Callable[[list[Any], str], Any],
) -> Iterator[Record]:
    """Yield a record for each row. `read` makes its value from the cell that names the image."""
    options = replace(options, modality="image")
    return table_records(listing, split, options, found, images=([listing.column], read))


def _by_split(
    folder: Path, listings: list[Listing], options: ReadOptions
) -> list[tuple[Listing, str | None]]:
    """Return the listings to read, each with its split, and those for training first."""
    labelled = [each for each in listings if named_labels(each, options) or _is_bare(each, options)]
    is_for_training = [each.split in (None, "train") for each in labelled]
    if not labelled or not (any(is_for_training) or options.test_only):
        others = [each for each in listings if each not in labelled]
        if not others:
            raise CalibrantError(
                f"{folder} has no listing with `train` in its name, or with no split's. It has: "
                f"{summarize_names([str(each.path) for each in listings])}."
            )
        first = min(others, key=lambda each: (each.split not in (None, "train"), -len(each.header)))
        raise which_labels(first, options)
    splits = {each.split for each in labelled}
    if splits == {None}:
        return [(each, None) for each in labelled]
    # Beside `test.txt`, `trainval.txt` or `labels.csv` is for training.
    training = "train" if "train" in splits else None
    wanted = [each for each in (training, "validation", "test") if each in splits]
    if options.test_only:
        wanted = wanted[-1:]
    return [(each, name or "train") for name in wanted for each in labelled if each.split == name]


def _is_bare(listing: Listing, options: ReadOptions) -> bool:
    return not (options.label_column or any(listing.header)) and len(listing.header) > 1


def which_labels(listing: Listing, options: ReadOptions) -> CalibrantError:
    """Return the question for a listing in which no column is known to hold the labels."""
    key, others = f"{options.key}.label_column", other_columns(listing, options)
    if options.label_column:
        has = summarize_names(listing.titles, MOST_CHOICES)
        return SettingError(
            key, f"{listing.path} has no column {options.label_column}. It has: {has}."
        )
    if not others:
        return CalibrantError(
            f"{listing.path} names images, and has no column for their labels. Add one, or arrange "
            "the images in a folder for each class."
        )
    problem = "no column has a usual name for labels, such as `label`."
    lines = label_lines(listing, others, options)
    binary = _of_zeros_and_ones(listing, others) if any(listing.header) else []
    if binary and (stray := _stray_cell(listing, others)):
        problem = f"if it has a column for each class (one-hot), then {stray}, and not 0 or 1."
    elif len(binary) > 1 and (fault := _first_without_one_class(listing, binary)):
        problem = (
            f"if it has a column for each class (one-hot), then row {fault[0]} has {fault[1]} "
            "classes, and Calibrant takes one label a sample. One column can be the labels."
        )
    elif len(binary) > 1:
        rest = [*options.ignore_columns, *(listing.titles[at] for at in others if at not in binary)]
        lines = (
            f"\n  data.ignore_columns: [{', '.join(map(quoted, rest))}]   # the others are a "
            f"column for each class (one-hot){lines}"
        )
    return CalibrantError(f"{listing.path}: {problem} {ADD_ONE}{lines}")


def label_lines(listing: Listing, columns: list[int], options: ReadOptions) -> str:
    """Return the line of params.yaml that makes each column the labels, with some of its values."""
    values_of = {at: {f"{row[at]!s:.30}".strip() for _, row in listing.body} for at in columns}

    def unlikely(at: int) -> tuple[bool, bool]:
        return not may_be_labels(listing.header[at]), len(values_of[at]) in (1, len(listing.body))

    lines = ""
    for at in sorted(columns, key=unlikely)[:MOST_CHOICES]:
        values = summarize_names(sorted(values_of[at]))
        name = quoted(listing.header[at] or at + 1)
        lines += f"\n  {options.key}.label_column: {name}   # the classes are {values}"
    return lines


def may_be_labels(title: str) -> bool:
    """Whether a title has a word that columns of labels often have. It is too little to read by."""
    words = {"label", "labels", "class", "category", "target", "classid", "diagnosis", "dx"}
    words |= {"finding", "grade", "level", "breed", "species", "disease", "choice"}
    return not words.isdisjoint(name_in_words(title).split("_"))


def _require_a_mere_repeat(
    folder: Path, first: tuple[Listing, Record], again: tuple[Listing, Record], options: ReadOptions
) -> None:
    """Raise unless an image's second row is in the same listing, and says what its first does."""
    (one, earlier), (other, later) = first, again
    twice = f"{later.value.place} is listed at {earlier.place} and again at {later.place}"
    if one is not other:
        lines = ""
        for kept, left in ((one, other), (other, one)):
            pattern = file_pattern(left.path.relative_to(folder))
            lines += ignoring(options, [pattern], f"read {kept.path.name}")
        raise CalibrantError(
            f"{twice}. Remove one of these rows, or leave a file out. {ADD_ONE}{lines}"
        )
    if earlier.label != later.label:
        raise CalibrantError(
            f"{twice}, as {earlier.label!r} and as {later.label!r}. Calibrant takes one label an "
            "image, and no boxes or several labels. Keep one row for each."
        )
    if earlier.split != later.split:
        raise CalibrantError(f"{twice}, in two splits. Keep one of these rows.")
