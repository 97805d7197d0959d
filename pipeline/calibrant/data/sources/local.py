"""Finds the data set in a user's file or folder, and hands it to the reader of its format."""

import re
from dataclasses import replace
from pathlib import Path

from calibrant.data.sources.array_files import read_array_file
from calibrant.data.sources.assembly import assemble
from calibrant.data.sources.folder_files import list_folder
from calibrant.data.sources.image_folders import (
    NoClassFoldersError,
    looks_like_image,
    read_image_folder,
)
from calibrant.data.sources.listings import add_origins, find_listings, require_agreement
from calibrant.data.sources.official import find_official, read_archive
from calibrant.data.sources.records import ReadOptions, Records, not_read
from calibrant.data.sources.svhn import read_svhn
from calibrant.data.sources.table_files import read_table
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples
from calibrant.io.tables.formats import file_format
from calibrant.io.tables.reading import TABLE_FORMATS
from calibrant.io.tables.split_names import splits_in

FORMATS = (
    "folders of images; CSV, TSV, JSON Lines, Parquet or Feather; .npz; the official archive of "
    "CIFAR (Python version), 20 Newsgroups or Web of Science; or SVHN's .mat files"
)
TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".jsonl",
    ".ndjson",
    ".npz",
    ".feather",
    ".csv.gz",
    ".tsv.gz",
    ".jsonl.gz",
)
LAST_RESORT_SUFFIXES = (".json", ".txt")
# A file with such an ending that turns out to be text is an error page, not a table.
BINARY_SUFFIXES = (".parquet", ".mat", ".tar.gz", ".zip", ".npz")
SHARD = re.compile(r"-(\d+)-of-(\d+)")


def read_local(path: Path, name: str, options: ReadOptions) -> dict[str, Samples]:
    """Return the splits `train` and `test`, or only `test` for an OOD or a shifted set."""
    if path.is_file():
        return _read_single_file(path, options)
    splits = options.splits
    below = list_folder(path, options)
    files, links = below.files, below.links
    matlab, parquet = _with_suffix(files, ".mat"), _with_suffix(files, ".parquet")
    if official := find_official(files, name, any_set=not (matlab or parquet)):
        return official(splits)
    tables = parquet or _with_suffix(files, *TABLE_SUFFIXES)
    if not parquet and not (matlab and name == "svhn"):
        images = [file for file in files if looks_like_image(file)]
        if links and (images or not tables):
            raise CalibrantError(
                f"{links[0]} is a link to a folder, behind which DVC would not see a change. "
                "Link to each file instead, or copy the folder."
            )
        if len(images) > len(tables):
            return assemble(path, _read_images(path, files, images, options), options)
    if matlab and (name == "svhn" or not tables):
        by_split = _by_split(matlab, path)
        return {split: _read_matlab(_required(by_split, split, path)) for split in splits}
    if not tables:
        _refuse_texts_in_class_folders(path, _with_suffix(files, ".txt"))
    tables = tables or _with_suffix(files, *LAST_RESORT_SUFFIXES)
    if not tables:
        raise CalibrantError(f"{path} holds no data that Calibrant reads: {FORMATS}.")
    return assemble(path, _read_tables(path, tables, [*files, *links], options), options)


def _read_single_file(path: Path, options: ReadOptions) -> dict[str, Samples]:
    kind = sample_format(path)
    if kind == "archive":
        return read_archive(path, options.splits)
    if kind == "matlab":
        if "train" in options.splits:
            raise CalibrantError(
                f"{path} holds one split, and training needs `train` and `test`. "
                "Point the path at the folder that holds both."
            )
        return {"test": read_svhn(path)}
    return assemble(path, read_file(path, None, options), options)


def read_file(path: Path, split: str | None, options: ReadOptions) -> Records:
    kind = sample_format(path)
    if kind == "npz":
        return read_array_file(path, split, options)
    if kind not in TABLE_FORMATS:
        raise _unknown(path)
    return read_table(path, kind, split, options)


def _read_images(
    folder: Path, files: list[Path], images: list[Path], options: ReadOptions
) -> Records:
    """Label images by their folders, or by a listing if those fail or `label_column` is set."""
    listings = find_listings(files, options) if options.labelled else []
    if not listings or options.class_folder or not options.label_column:
        try:
            found = read_image_folder(folder, files, images, options)
        except NoClassFoldersError:
            if not listings:
                raise
        else:
            if not options.class_folder:
                classes: dict[str, object] = {each.place: each.label for each in found.records}
                for listing in listings:
                    require_agreement(listing, classes, options.key)
            add_origins(found, listings, replace(options, images=images))
            if listings and not (options.class_folder or options.group_column):
                found.notes.append(
                    f"The classes come from the folders. To take them from {listings[0].path.name}"
                    f", set {options.key}.label_column to a column's name, or its position from 1."
                )
            return found
    tables, others = [each.path for each in listings], sorted({*files} - {*images})
    found = _read_tables(folder, tables, others, replace(options, images=images, modality="image"))
    listed = {Path(record.value.place) for record in found.records}
    found.notes += not_read([str(file) for file in images if file not in listed], "in no listing")
    return found


def _refuse_texts_in_class_folders(folder: Path, files: list[Path]) -> None:
    classes = {file.parent.name for file in files if not splits_in(file.stem)} - {folder.name}
    if len([name for name in classes if not splits_in(name)]) > 1:
        raise CalibrantError(
            f"{folder} seems to have a file for each text, in a folder for each class. Texts are "
            "read from a table: save them as CSV, with the columns `text` and `label`."
        )


def _read_tables(
    folder: Path, tables: list[Path], files: list[Path], options: ReadOptions
) -> Records:
    by_split = _by_split(tables, folder)
    merged, read = Records(), set()
    for split in _splits_to_read(set(by_split), tables[0], options):
        shards = _required(by_split, split, folder)
        _require_all_shards(shards)
        for file in shards:
            _merge(merged, read_file(file, split, options), folder)
        read.update(shards)
    if "train" in options.splits:
        merged.notes += not_read([str(f) for f in files if f not in read], "no part of a split")
        if "validation" in by_split and not read.issuperset(by_split["validation"]):
            merged.notes.append("To use the validation files, set data.validation_split to own.")
    return merged


def _splits_to_read(
    present: set[str | None], example: Path, options: ReadOptions
) -> list[str | None]:
    """None stands for the files whose names say no split."""
    if present == {None}:
        return [None]
    held_back: list[str | None] = [split for split in ("validation", "test") if split in present]
    if "train" not in options.splits:
        return held_back[-1:] or ["train"]
    is_from_the_hub = example.suffix.lower() == ".parquet" and "test" in present
    if is_from_the_hub and options.validation_split is None:
        # Its `validation` files are left alone: stored studies were split without them.
        return ["train", "test"]
    return ["train", *held_back]


def _merge(merged: Records, more: Records, folder: Path) -> None:
    if any(ours != theirs for ours, theirs in zip(merged.classes, more.classes, strict=False)):
        raise CalibrantError(f"{folder}: the training and test files list different classes.")
    for label in merged.named.keys() & more.named.keys():
        if merged.named[label] != more.named[label]:
            raise CalibrantError(f"{folder}: the files give the label {label} different names.")
    merged.classes = max(merged.classes, more.classes, key=len)
    merged.records += more.records
    merged.notes += more.notes
    merged.understood += more.understood
    merged.named |= more.named
    merged.spellings |= more.spellings
    merged.is_parquet = more.is_parquet


def _read_matlab(paths: list[Path]) -> Samples:
    if len(paths) > 1:
        raise CalibrantError(f"{paths[0]} and {paths[1]} hold the same split. Keep one.")
    return read_svhn(paths[0])


def sample_format(path: Path) -> str:
    kind = file_format(path)
    if kind == "binary" or (kind in ("text", "json") and _with_suffix([path], *BINARY_SUFFIXES)):
        raise _unknown(path)
    return kind


def _unknown(path: Path) -> CalibrantError:
    return CalibrantError(
        f"{path} is empty or corrupt, or in no format that Calibrant reads: {FORMATS}."
    )


def _with_suffix(files: list[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.name.lower().endswith(suffixes)]


def _by_split(files: list[Path], folder: Path) -> dict[str | None, list[Path]]:
    by_split: dict[str | None, list[Path]] = {}
    for file in files:
        # The file's own name decides; a folder's does only where the file's names no split.
        named: set[str] = set()
        for part in reversed(file.relative_to(folder).parts):
            named = named or splits_in(part)
        by_split.setdefault(named.pop() if len(named) == 1 else None, []).append(file)
    return by_split


def _required(
    by_split: dict[str | None, list[Path]], split: str | None, folder: Path
) -> list[Path]:
    if split not in by_split:
        names = [file.name for files in by_split.values() for file in files]
        raise CalibrantError(
            f"{folder} has no file with `{split}` in its name. It has: {', '.join(names[:10])}."
        )
    parents = sorted({file.parent for file in by_split[split]})
    if len(parents) > 1:
        raise CalibrantError(
            f"{parents[0]} and {parents[1]} both hold `{split or 'data'}` files. "
            "Point the path at one."
        )
    return by_split[split]


def _require_all_shards(paths: list[Path]) -> None:
    for path in paths:
        shard = SHARD.search(path.name)
        if shard and int(shard[2]) != len(paths):
            raise CalibrantError(
                f"{path} is one of {int(shard[2])} files, but {len(paths)} were found for its "
                "split. Point the path at a folder that holds exactly those."
            )
