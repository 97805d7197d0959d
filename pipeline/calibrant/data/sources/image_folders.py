"""Reads images that lie in a folder for each class, with or without folders for the splits."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from calibrant.data.pictures import Picture, is_image
from calibrant.data.sources.records import ReadOptions, Record, Records, not_read
from calibrant.errors import CalibrantError
from calibrant.io.tables.split_names import split_named, splits_in
from calibrant.messages import summarize_names

# Such a file is meant as an image, so if it cannot be read it is refused, not passed over.
IMAGE_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|webp|bmp|gif|tiff?|p[pg]m|jp2|avif|tga|hei[cf])")
Folders = tuple[str, ...]


class NoClassFoldersError(CalibrantError):
    """The folders do not give the images' classes. A table that lists the images still may."""


class Position(NamedTuple):
    """An image's split, if its path names one, and the other folders on that path."""

    split: str | None
    folders: Folders


def looks_like_image(file: Path) -> bool:
    named = IMAGE_SUFFIX.fullmatch(file.suffix.lower())
    return bool(named) or (file.is_file() and is_image(str(file)))


def read_image_folder(
    folder: Path, files: list[Path], images: list[Path], options: ReadOptions
) -> Records:
    """`files` are all those below the folder, and `images` the ones that look like images."""
    found = Records(notes=not_read(_others(files, images), "no image"))
    root = Path(os.path.commonpath([file.parent for file in images]))
    if root != folder and split_named(root.name):
        root = root.parent
    layout = {file.relative_to(root).parts[:-1] or (file.name,) for file in images}
    splits = _split_folders(root, layout, options.labelled)
    doubled = {top for top in splits if _is_doubled(top, layout)}
    has_splits_inside = not splits and _has_splits_inside(layout)
    positions = {
        file: _position(file.relative_to(root), splits, doubled, has_splits_inside)
        for file in images
    }
    if not options.labelled:
        _add_one_split(found, positions)
        return found
    usable = {
        file: position
        for file, position in positions.items()
        if position.folders and (position.split or not splits)
    }
    _require_classes(folder, positions, usable)
    names = _class_names(root, {each.folders for each in usable.values()}, options, found)
    for file, position in usable.items():
        found.records.append(_record(file, names[position.folders], position.split))
    found.notes += not_read(_others(images, list(usable)), "in no class's folder")
    parents = [root / top / top if top in doubled else root / top for top in splits] or [root]
    found.notes += not_read(_folders_without(usable, parents), "a folder without images")
    return found


def _position(
    path: Path, splits: dict[str, str], doubled: set[str], has_splits_inside: bool
) -> Position:
    *folders, _ = path.parts
    split = None
    if splits and folders:
        split = splits.get(folders[0])
        folders = folders[2:] if folders[0] in doubled else folders[1:]
    elif has_splits_inside:
        split = split_named(folders.pop(1))
    return Position(split, tuple(unicodedata.normalize("NFC", name) for name in folders))


def _record(file: Path, label: str | None = None, split: str | None = None) -> Record:
    return Record(str(file), Picture.of(str(file), str(file)), label, split)


def _add_one_split(found: Records, positions: dict[Path, Position]) -> None:
    """Add the images of an unlabelled set: its test split, or else the next best one."""
    present = {each.split for each in positions.values()}
    wanted = next((each for each in ("test", "validation", "train") if each in present), None)
    chosen = [file for file, position in positions.items() if position.split == wanted]
    found.records += map(_record, chosen)
    found.notes += not_read(_others(list(positions), chosen), f"outside the {wanted} split")


def _folders_without(images: Iterable[Path], parents: list[Path]) -> list[str]:
    """Return the folders directly inside `parents` that hold none of the images."""
    used = {folder for file in images for folder in file.parents}
    inside = (each for parent in parents for each in parent.glob("[!.]*") if each.is_dir())
    return _others(sorted(inside), list(used))


def _require_classes(
    folder: Path, placed: dict[Path, Position], usable: dict[Path, Position]
) -> None:
    if not usable:
        raise NoClassFoldersError(
            f"{folder} has images, but not in a folder for each class. Arrange them as "
            "CLASS/image.jpg, or as train/CLASS/image.jpg and test/CLASS/image.jpg. Or add a table "
            "of their paths and labels."
        )
    flat = [file for file, (split, _) in placed.items() if split == "validation"]
    if flat and usable.keys().isdisjoint(flat):
        raise NoClassFoldersError(
            f"{flat[0].parent} has images, but no folder for each class. Sort them into such "
            "folders, list each split's paths and labels in train.csv and val.csv, or move it away."
        )


def _class_names(
    root: Path, layout: set[Folders], options: ReadOptions, found: Records
) -> dict[Folders, str]:
    """Return the class that each path of folders below a split stands for."""
    tops, leaves = {folders[0] for folders in layout}, {folders[-1] for folders in layout}
    level, key = options.class_folder or "outermost", "data.class_folder"
    # Each folder has the same ones inside it, as splits do.
    is_repeated = min(map(len, layout)) > 1 and len(leaves) > 1 and len(layout) > len(leaves)
    if not options.class_folder and is_repeated and any(map(splits_in, tops)):
        raise CalibrantError(
            f"{root}: {summarize_names(sorted(tops))} may be splits or classes. If they are "
            "splits, name them train, val and test. Otherwise add one of these to params.yaml:\n  "
            f"{key}: outermost   # they are the classes\n  {key}: innermost   # the classes are "
            f"{summarize_names(sorted(leaves))}"
        )
    if not options.class_folder and len(leaves) > len(tops):
        found.notes.append(
            f"The {len(tops)} outermost folders are the classes. For the {len(leaves)} innermost "
            f"ones ({summarize_names(sorted(leaves))}), set {key} to innermost. To keep these and "
            "end this note, set it to outermost."
        )
    found.understood.append(f"Classes from the {level} folders")
    return {folders: folders[0 if level == "outermost" else -1] for folders in layout}


def _has_splits_inside(layout: set[Folders]) -> bool:
    """Whether the splits' folders lie inside the classes', as in CLASS/train/image.jpg."""
    inner = {split_named(parts[1]) if len(parts) > 1 else None for parts in layout}
    return None not in inner and len(inner) > 1


def _split_folders(root: Path, layout: set[tuple[str, ...]], labelled: bool) -> dict[str, str]:
    """Return the split of each top folder, such as `seg_test`, or nothing if they are classes.

    `layout` has the paths of the folders that hold images. Among cars and boats, `train` is a
    class.
    """
    names = {parts[0] for parts in layout}
    splits = {name: min(splits_in(name)) for name in sorted(names) if len(splits_in(name)) == 1}
    found = set(splits.values())
    look_like_splits = len(splits) == len(names) or ("train" in found and len(found) > 1)
    has_classes = any(len(parts) > 1 and splits.get(parts[0]) == "train" for parts in layout)
    if not look_like_splits or (
        labelled and "train" in found and not has_classes and names - {*splits}
    ):
        return {}
    for split in sorted(found):
        alike = [name for name in splits if splits[name] == split]
        if len(alike) > 1:
            if not (labelled and has_classes):
                return {}
            raise CalibrantError(
                f"{root}: {' and '.join(alike[:2])} could each be the {split} split. Move one "
                "out of the folder, or if they are classes, rename them."
            )
    return splits


def _is_doubled(top: str, layout: set[tuple[str, ...]]) -> bool:
    """Whether a folder holds only one of its own name, as archives often unpack: train/train."""
    return all(parts[:2] == (top, top) for parts in layout if parts[0] == top)


def _others(files: list[Path], but: list[Path]) -> list[str]:
    taken = set(but)
    return [str(file) for file in files if file not in taken]
