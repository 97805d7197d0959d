"""Uses the listings beside images whose classes come from their folders.

Such a listing must not contradict the folders. It may add splits, groups and times, and the labels
of a validation or test split that has no folder for each class.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from calibrant.data.groups import GroupColumnError
from calibrant.data.sources.columns import named_column
from calibrant.data.sources.folder_files import ADD_ONE, ignoring
from calibrant.data.sources.listed_labels import (
    label_lines,
    listing_records,
    may_be_labels,
    named_labels,
    other_columns,
)
from calibrant.data.sources.listings import Listing
from calibrant.data.sources.origin_columns import possible_origins
from calibrant.data.sources.records import ReadOptions, Record, Records, not_read
from calibrant.errors import CalibrantError
from calibrant.io.objections.folders import Placed, file_pattern
from calibrant.io.tables.cells import category_key, is_gap
from calibrant.messages import summarize_names


def require_agreement(listing: Listing, classes: dict[Placed, str], options: ReadOptions) -> None:
    """Raise if a listing has labels, and none that divide the images as their folders do.

    The names need not be the same.
    """
    others = other_columns(listing, options)
    named = named_labels(listing, options)
    suspects = named or [at for at in others if may_be_labels(listing.header[at])]
    if not suspects:
        return
    class_of = {image.file: name for image, name in classes.items()}
    pairs = zip(listing.files, listing.body, strict=True)
    rows = [(file, cells) for file, (_, cells) in pairs if file and file in class_of]
    for at in named or others:
        labels = [(file, category_key(cells[at])) for file, cells in rows if not is_gap(cells[at])]
        by_class = {(class_of[file], label) for file, label in labels}
        by_innermost = {(file.parent.name, label) for file, label in labels}
        if (labels or at in suspects) and (
            _is_one_to_one(by_class) or _is_one_to_one(by_innermost)
        ):
            return
    by_folders = summarize_names(sorted({*classes.values()}))
    raise CalibrantError(
        f"{listing.path} gives the images other classes than their folders do. {ADD_ONE}"
        f"{label_lines(listing, suspects, options)}"
        f"\n  data.class_folder: outermost   # the classes are {by_folders}"
    )


def _is_one_to_one(pairs: set[tuple[str, str]]) -> bool:
    return len(pairs) == len({left for left, _ in pairs}) == len({right for _, right in pairs})


def listed_classes(
    listing: Listing, images: list[Placed], known: set[str], options: ReadOptions
) -> dict[Placed, str]:
    """Return the classes of the `images` that a listing labels with `known` folders' names."""
    by_file, by_key = {each.file: each for each in images}, {category_key(n): n for n in known}
    listing = listing.only([file in by_file for file in listing.files])
    named = named_labels(listing, options)
    columns = named if options.label_column else named or other_columns(listing, options)
    values = {at: {category_key(row[at]) for _, row in listing.body} for at in columns}
    # A single value throughout only keeps the place of labels that are not given.
    columns = [at for at in columns if len(values[at]) > 1]
    fitting = [at for at in columns if values[at] <= by_key.keys()]
    if len(fitting) > 1:
        raise CalibrantError(
            f"{listing.path}: several columns could hold the labels. {ADD_ONE}"
            f"{label_lines(listing, fitting, options)}"
        )
    if not fitting and (at := next((each for each in columns if each in named), None)) is not None:
        raise CalibrantError(
            f"{listing.path}: {listing.titles[at]} has "
            f"{summarize_names(sorted(values[at] - by_key.keys()))}, and the training images' "
            f"folders are {summarize_names(sorted(known))}. Label these images by those names, or "
            "list the training images too, in train.csv."
        )
    pairs = zip(listing.files, listing.body, strict=True)
    return {
        by_file[file]: by_key[category_key(cells[fitting[0]])]
        for file, (_, cells) in pairs
        if file and fitting
    }


def add_origins(
    folder: Path, found: Records, listings: list[Listing], options: ReadOptions
) -> None:
    """Add the listings' groups, times and splits to the records of images."""
    declared = {"group": options.group_column}
    declared["time"] = None if options.certifies else options.time_column
    needed = [kind for kind, column in declared.items() if column]
    takes_splits = not any(each.split for each in found.records)
    useful = [each for each in listings if _says_more(each, takes_splits, options)]
    if needed and not useful:
        useful = listings[:1]  # Reading it says which column it lacks.
    rows: dict[Path, tuple[Listing, Record]] = {}
    for listing in useful:
        for file, row in _rows(listing, found, options):
            other, earlier = rows.setdefault(file, (listing, row))
            if takes_splits and earlier.split and row.split and earlier.split != row.split:
                if options.split_column or not options.class_folder:
                    raise _in_two_splits(folder, file, other, listing, options)
                takes_splits = False
                found.notes.append(f"{file} is listed in two splits, so the splits are drawn anew.")
            rows[file] = other, _united(earlier, row)
    splits = {row.split for _, row in rows.values()}
    takes_splits = takes_splits and bool(splits & {"validation", "test"})
    if takes_splits and "train" not in splits:
        # The images in no listing are then for training, so there must be some.
        takes_splits = any(Path(each.place) not in rows for each in found.records)
    records, unlisted = [], []
    for record in found.records:
        listed = rows.get(Path(record.place))
        if not listed and needed and useful:
            error_class = GroupColumnError if options.group_column else CalibrantError
            raise error_class(
                f"params.yaml: data.{needed[0]}_column: {useful[0].path} does not list "
                f"{record.place}. Add it."
            )
        row = listed[1] if listed else record
        split = row.split if takes_splits else record.split
        if takes_splits and not split and "train" in splits:
            unlisted.append(record.place)
            continue
        split = (split or "train") if takes_splits else split
        records.append(
            replace(record, split=split, group=row.group, time=row.time, context=row.context)
        )
    found.records = records
    found.notes += not_read(unlisted, "in no split's listing")
    if takes_splits:
        found.understood.append(f"Splits from {summarize_names([e.path.name for e in useful])}")


def _says_more(listing: Listing, takes_splits: bool, options: ReadOptions) -> bool:
    """Whether a listing has the declared columns, or else splits or what may be ids or dates."""
    declared = [options.group_column, None if options.certifies else options.time_column]
    if names := [each for each in (*declared, options.split_column) if each]:
        return all(named_labels(listing, replace(options, label_column=each)) for each in names)
    has_splits = listing.split or named_column(listing, ("split",)) is not None
    beside = [at for at in range(len(listing.header)) if at != listing.column]
    return bool((takes_splits and has_splits) or possible_origins(listing, beside))


def _rows(listing: Listing, found: Records, options: ReadOptions) -> list[tuple[Path, Record]]:
    """Return the rows whose images exist, as records without labels or values."""
    listing = listing.only([file is not None for file in listing.files])
    if not listing.body:
        return []

    def no_value(cells: list[Any], place: str) -> None:
        return None

    learned = Records()
    options = replace(options, labelled=False)
    rows = list(listing_records(listing, listing.split, options, learned, no_value))
    found.titles |= learned.titles
    return list(zip(filter(None, listing.files), rows, strict=True))


def _united(earlier: Record, later: Record) -> Record:
    """Join what two listings say of one image, such as its split and its patient."""
    context = earlier.context if earlier.context and earlier.context.titles else later.context
    return replace(earlier, split=earlier.split or later.split, context=context)


def _in_two_splits(
    folder: Path, image: Path, one: Listing, other: Listing, options: ReadOptions
) -> CalibrantError:
    lines = "\n  data.class_folder: outermost   # go by the folders alone, and draw the splits"
    for left in {one.path: one, other.path: other}:
        pattern = file_pattern(left.relative_to(folder))
        lines += ignoring(options, [pattern], "leave this listing out")
    return CalibrantError(
        f"{image} is listed in two splits, by {one.path.name} and {other.path.name}. "
        f"{ADD_ONE}{lines}"
    )
