"""Reads a folder of image files, with the classes of its subfolders or of its listings."""

from pathlib import Path

from calibrant.data.pictures import Picture
from calibrant.data.sources import image_folders
from calibrant.data.sources.folder_files import FolderFiles, ignoring
from calibrant.data.sources.image_places import place_images
from calibrant.data.sources.listed_labels import (
    named_labels,
    other_columns,
    read_listed,
    recurring_columns,
    with_one_label,
)
from calibrant.data.sources.listings import MOST_TRIED, SUFFIXES, Listing, Listings, find_listings
from calibrant.data.sources.listings_beside import add_origins, listed_classes, require_agreement
from calibrant.data.sources.records import ReadOptions, Record, Records, not_read
from calibrant.errors import CalibrantError, SettingError
from calibrant.io.objections.folders import (
    Placed,
    folder_patterns,
    names_most_images,
    splits_in_file_names,
    splits_in_tables,
)
from calibrant.messages import summarize_names

MOST_BYTES_SEARCHED = 64 << 20
HELD_BACK = ("validation", "test")
SPLIT_SUFFIXES = (*SUFFIXES, ".xlsx", ".mat", ".pkl", ".npy", ".yaml")


def read_images(below: FolderFiles, files: list[Path], options: ReadOptions) -> Records:
    """`files` are those below the folder that look like images."""
    images = place_images(below.folder, files, options)
    if options.labelled:
        listings = find_listings(below, files, options)
        listings.found[:] = [with_one_label(each, options) for each in listings.found if each.body]
        found = _read_labelled(below, images, listings, options)
        _require_no_unused_splits(below, found, listings.found, options)
        found.notes += listings.passed_over
        known = {*files, *listings.without_labels, *(each.path for each in listings.found)}
    else:
        found, known = _read_unlabelled(below, images, options), {*files}
    others = [str(file) for file in below.files if file not in known]
    found.notes[:0] = not_read(others, "no image")
    if below.ignored:
        count = len(below.ignored)
        found.understood.append(f"{options.key}.ignore_files leaves out {count:,} files")
    return found


def _read_unlabelled(below: FolderFiles, images: list[Placed], options: ReadOptions) -> Records:
    """Read the test split of an OOD set, or else the next best one."""
    present = {each.split for each in images}
    wanted = next((each for each in ("test", "validation", "train") if each in present), None)
    chosen = [each for each in images if each.split == wanted]
    image_folders.require_only_samples(below, chosen, options)
    others = [str(each.file) for each in images if each.split != wanted]
    notes = not_read(others, f"outside the {wanted} split")
    return Records([_record(each.file, None, None) for each in chosen], notes)


def _read_labelled(
    below: FolderFiles, images: list[Placed], listings: Listings, options: ReadOptions
) -> Records:
    classes = image_folders.classes_of(images, options)
    sorted_splits = {each.split for each in classes}
    # The images of a held-back split that has no folder for each class.
    flat = [each for each in images if each.split in HELD_BACK and each.split not in sorted_splits]
    if _follows_listings(listings.found, classes, flat, options):
        found = read_listed(below.folder, listings, images, options)
        read = {Path(record.value.place) for record in found.records}
        found.notes += not_read(
            [str(e.file) for e in images if e.file not in read], "in no listing"
        )
        return found
    if not classes:
        image_folders.require_only_samples(below, images, options)
        error = image_folders.no_classes(below.folder, images, options)
        raise CalibrantError("\n".join([str(error), *listings.passed_over]))
    if not (options.class_folder or options.label_column):
        for listing in listings.found:
            require_agreement(listing, classes, options)
        _require_no_other_annotations(below, listings.found, list(classes))
    image_folders.require_plain_classes(below, classes, options)
    found = image_folders.describe_classes(classes, options)
    _add_listed_splits(below.folder, classes, flat, listings, options, found)
    found.records = [_record(e.file, classes[e], e.split) for e in images if e in classes]
    found.notes += _left_out_notes(images, classes, options)
    found.notes += image_folders.empty_folder_notes(below.folder, images)
    found.titles.update(*(each.titles for each in listings.found))
    add_origins(below.folder, found, listings.found, options)
    unused = [each for each in listings.found if recurring_columns(each, options)]
    if unused and not (options.class_folder or options.group_column or flat):
        found.notes.append(
            f"The classes come from the folders. To take them from {unused[0].path.name}, set "
            f"{options.key}.label_column to a column's name, or its position from 1."
        )
    return found


def _require_no_other_annotations(
    below: FolderFiles, listings: list[Listing], images: list[Placed]
) -> None:
    """Raise a question if a file that is no listing names the images, and so may label them."""
    known = {each.path for each in listings}
    files = [each for each in below.files if each.suffix.lower() in (".json", ".xml")]
    outermost = sorted(files, key=lambda file: len(file.parts))[:MOST_TRIED]
    for file in (each for each in outermost if each not in known):
        with file.open("rb") as content:
            is_about_them = names_most_images(content.read(MOST_BYTES_SEARCHED), images)
        if is_about_them:
            folders = summarize_names(sorted({each.top.name for each in images}))
            raise CalibrantError(
                f"{file} names the images, and may give them other classes than their folders do. "
                "It is no table, so to use it, save their paths and labels as CSV. Otherwise add "
                f"to params.yaml:\n  data.class_folder: outermost   # the classes are {folders}"
            )


def _require_no_unused_splits(
    below: FolderFiles, found: Records, listings: list[Listing], options: ReadOptions
) -> None:
    """Raise a question if the splits would be drawn anew, although the data may have its own."""
    has_splits = any(each.split in HELD_BACK for each in found.records)
    if has_splits or options.time_column or not options.is_the_data:
        return
    settled = below.confirmed | {each.path for each in listings if named_labels(each, options)}
    read = {Path(each.value.place) for each in found.records}
    files = [file for file in below.files if file not in settled]
    tables = [e.relative_to(below.folder) for e in files if e.suffix.lower() in SPLIT_SUFFIXES]
    images = [file.relative_to(below.folder) for file in below.files if file in read]
    confirmed = {file.relative_to(below.folder) for file in below.confirmed}
    objection = splits_in_tables(tables, images) or splits_in_file_names(images, confirmed)
    if objection:
        raise CalibrantError(
            f"{below.folder}: {objection.seen} To keep those splits, arrange the images in train/ "
            "and test/, or list their paths and labels in train.csv and test.csv. Otherwise add "
            f"to params.yaml:{ignoring(options, objection.patterns, 'draw the splits anew')}"
        )


def _follows_listings(
    listings: list[Listing], classes: dict[Placed, str], flat: list[Placed], options: ReadOptions
) -> bool:
    """Whether all labels come from listings, as `label_column` or a lack of folders decides."""
    if options.class_folder and (options.is_the_data or not options.label_column):
        return False
    if not classes:
        return bool(listings)
    flat_files = {each.file for each in flat}
    labelling = [
        each
        for each in listings
        if named_labels(each, options) or (each.split and other_columns(each, options))
    ]
    of_flat = [each for each in labelling if flat_files.issuperset(filter(None, each.files))]
    if options.label_column:
        return len(listings) > len(of_flat) and (len(labelling) > len(of_flat) or not of_flat)
    return bool(flat and of_flat) and any(each.split == "train" for each in labelling)


def _add_listed_splits(
    folder: Path,
    classes: dict[Placed, str],
    flat: list[Placed],
    listings: Listings,
    options: ReadOptions,
    found: Records,
) -> None:
    """Add to `classes` the `flat` images that a listing labels. Test images may stay unlabelled."""
    known, is_used = {*classes.values()}, False
    for listing in listings.found if flat else ():
        if listed := listed_classes(listing, flat, known, options):
            classes |= listed
            is_used = True
            found.understood.append(f"{listing.path} labels {len(listed):,} images")
    if options.label_column and not (is_used or options.certifies):
        problem = " ".join([f"no table in {folder} names its images.", *listings.passed_over])
        if listings.found:
            problem = "data.class_folder takes the classes from the folders."
        raise SettingError(f"{options.key}.label_column", f"{problem} Remove this key.")
    validation = [each for each in flat if each.split == "validation"]
    if validation and not any(each in classes for each in validation):
        patterns = folder_patterns(each.path.parent for each in validation)
        raise CalibrantError(
            f"{validation[0].file.parent} has images, but no folder for each class. Sort them into "
            "such folders, list their paths and labels in val.csv, or add to params.yaml:"
            f"{ignoring(options, patterns, 'leave them out')}"
        )
    if options.test_only and flat and not any(each.split in HELD_BACK for each in classes):
        raise CalibrantError(f"{flat[0].file.parent} has images, but nothing gives their classes.")


def _left_out_notes(
    images: list[Placed], classes: dict[Placed, str], options: ReadOptions
) -> list[str]:
    has_splits = any(each.split for each in classes)
    left_out = [each for each in images if each not in classes]
    outside = [str(each.file) for each in left_out if has_splits and not each.split]
    inside = [str(each.file) for each in left_out if each.split or not has_splits]
    reason = (
        "no class in its name" if options.class_folder == "file_name" else "in no class's folder"
    )
    return not_read(outside, "in no split's folder") + not_read(inside, reason)


def _record(file: Path, label: str | None, split: str | None) -> Record:
    return Record(str(file), Picture.of(str(file), str(file)), label, split)
