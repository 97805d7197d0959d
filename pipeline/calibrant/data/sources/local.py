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
from calibrant.data.sources.image_folders import looks_like_image
from calibrant.data.sources.image_sets import read_images
from calibrant.data.sources.official import find_official, read_archive
from calibrant.data.sources.records import ReadOptions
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
    # Only these can hold images themselves. Other tables may be listings, or notes on one image.
    suffixes = (".npz", ".feather") if options.modality == "image" else TABLE_SUFFIXES
    tables = with_suffix(files, *suffixes)
    if all(file.stem == "metadata" for file in parquet) and not (matlab and name == "svhn"):
        images = [file for file in files if looks_like_image(file)]
        if links and (images or not tables):
            raise CalibrantError(
                f"{links[0]} is a link to a folder, behind which DVC would not see a change. "
                "Link to each file instead, or copy the folder."
            )
        # Beside a table of texts or numbers, images are mere illustrations.
        wants_a_table = options.modality in ("text", "point") and find_tables(files)
        if len(images) > len(tables) and not wants_a_table:
            return assemble(path, read_images(below, images, options), options)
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
