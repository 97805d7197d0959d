"""Finds the data set in a user's file or folder, and hands it to the reader of its format."""

from dataclasses import replace
from pathlib import Path

from calibrant.data.sources.assembly import assemble
from calibrant.data.sources.data_files import (
    FORMATS,
    TABLE_SUFFIXES,
    read_file,
    sample_format,
    with_suffix,
)
from calibrant.data.sources.folder_files import list_folder
from calibrant.data.sources.image_folders import (
    NoClassFoldersError,
    looks_like_image,
    read_image_folder,
)
from calibrant.data.sources.listings import add_origins, find_listings, require_agreement
from calibrant.data.sources.official import find_official, read_archive
from calibrant.data.sources.records import ReadOptions, Records, not_read
from calibrant.data.sources.split_files import files_by_split, find_tables
from calibrant.data.sources.svhn import read_svhn
from calibrant.data.sources.table_folders import read_table_folder
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples
from calibrant.io.tables.split_names import splits_in


def read_local(path: Path, name: str, options: ReadOptions) -> dict[str, Samples]:
    """Return the splits `train` and `test`, or only `test` for an OOD or a shifted set."""
    if path.is_file():
        return _read_single_file(path, options)
    splits = options.splits
    below = list_folder(path, options)
    files, links = below.files, below.links
    options = replace(options, confirmed_files=below.confirmed)
    matlab, parquet = with_suffix(files, ".mat"), with_suffix(files, ".parquet")
    if official := find_official(files, name, any_set=not (matlab or parquet)):
        return official(splits)
    tables = with_suffix(files, *TABLE_SUFFIXES)
    if not parquet and not (matlab and name == "svhn"):
        images = [file for file in files if looks_like_image(file)]
        if links and (images or not tables):
            raise CalibrantError(
                f"{links[0]} is a link to a folder, behind which DVC would not see a change. "
                "Link to each file instead, or copy the folder."
            )
        # Beside a table of texts or numbers, images are mere illustrations.
        wants_a_table = options.modality in ("text", "point") and find_tables(files)
        if len(images) > len(tables) and not wants_a_table:
            return assemble(path, _read_images(path, files, images, options), options)
    if matlab and (name == "svhn" or not tables):
        by_split = files_by_split(path, matlab)
        return {split: _read_matlab(by_split.get(split, []), split, path) for split in splits}
    tables = find_tables(files)
    _refuse_texts_in_class_folders(path, with_suffix(tables, ".txt"))
    if not tables:
        raise CalibrantError(
            f"{path} holds no data that Calibrant reads, to judge by its files' names: {FORMATS}. "
            "For a table with another name, point the path at the file."
        )
    return assemble(path, read_table_folder(path, tables, [*files, *links], options), options)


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
    options = replace(options, images=images, modality="image")
    found = read_table_folder(folder, tables, others, options)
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


def _read_matlab(files: list[Path], split: str, folder: Path) -> Samples:
    if not files:
        raise CalibrantError(f"{folder} has no .mat file with `{split}` in its name.")
    if len(files) > 1:
        raise CalibrantError(f"{files[0]} and {files[1]} hold the same split. Keep one.")
    return read_svhn(files[0])
