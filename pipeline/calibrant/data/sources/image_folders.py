"""Image files in a folder a class, with or without folders for the splits above those."""

import os
import re
import unicodedata
from pathlib import Path
from typing import Any

from calibrant.data.pictures import Picture, is_image
from calibrant.data.sources.records import (
    ReadOptions,
    Record,
    Records,
    not_read,
    split_named,
    splits_in,
)
from calibrant.errors import CalibrantError
from calibrant.runtime.messages import summarize_names

# Such a file is meant as an image, so if it cannot be read it is refused, not passed over.
IMAGE_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|webp|bmp|gif|tiff?|p[pg]m|jp2|avif|tga|hei[cf])")
Folders = tuple[str, ...]


class NoClassFoldersError(CalibrantError):
    """A listing may still give the labels."""


def files_below(folder: Path) -> tuple[list[Path], list[Path]]:
    """Files, and links to folders. Those are not followed: DVC does not see changes behind them."""

    def refuse(error: OSError) -> None:
        raise CalibrantError(f"{error.filename} cannot be read: {error.strerror}.")

    files, links = [], []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        links += [path for name in folders if (path := Path(parent, name)).is_symlink()]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(files), sorted(links)


def looks_like_image(file: Path) -> bool:
    named = IMAGE_SUFFIX.fullmatch(file.suffix.lower())
    return bool(named) or (file.is_file() and is_image(str(file)))


def read_image_folder(
    folder: Path, files: list[Path], images: list[Path], options: ReadOptions
) -> Records:
    found, labelled = Records(notes=not_read(_others(files, images), "no image")), options.labelled
    root = Path(os.path.commonpath([file.parent for file in images]))
    root = root.parent if root != folder and split_named(root.name) else root
    layout = {file.relative_to(root).parts[:-1] or (file.name,) for file in images}
    splits = _split_folders(root, layout, labelled)
    doubled = {top for top in splits if _is_doubled(top, layout)}
    is_split_inside = not splits and _has_splits_inside(layout)
    placed: dict[Path, tuple[str | None, Folders]] = {}
    for file in images:
        *folders, _ = file.relative_to(root).parts
        split = splits.get(folders[0]) if folders else None
        if splits and folders:
            del folders[: 1 + (folders[0] in doubled)]
        elif is_split_inside:
            split = split_named(folders.pop(1))
        placed[file] = split, tuple(unicodedata.normalize("NFC", name) for name in folders)
    read: dict[Path, tuple[str | None, str | None]]
    present = {split for split, _ in placed.values()}
    if labelled:
        usable = {f: own for f, own in placed.items() if own[1] and (own[0] or not splits)}
        _require_classes(folder, placed, usable)
        names = _class_names(root, {folders for _, folders in usable.values()}, options, found)
        read = {file: (names[folders], split) for file, (split, folders) in usable.items()}
        reason = "in no class's folder"
    else:
        wanted = next((each for each in ("test", "validation", "train") if each in present), None)
        read = {file: (None, None) for file in images if placed[file][0] == wanted}
        reason = f"outside the {wanted} split"
    found.records += (Record(str(f), Picture.of(str(f), str(f)), *own) for f, own in read.items())
    found.notes += not_read(_others(images, list(read)), reason)
    if labelled:
        parents = [root / top / top if top in doubled else root / top for top in splits] or [root]
        used = {parent for file in read for parent in file.parents}
        listed = sorted(
            each for parent in parents for each in parent.glob("[!.]*") if each.is_dir()
        )
        found.notes += not_read(_others(listed, list(used)), "a folder without images")
    return found


def _require_classes(folder: Path, placed: dict[Path, Any], usable: dict[Path, Any]) -> None:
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
    """Of each path of folders below a split."""
    tops, leaves = ({folders[at] for folders in layout} for at in (0, -1))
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
    """As in CLASS/train/image.jpg."""
    inner = {split_named(parts[1]) if len(parts) > 1 else None for parts in layout}
    return None not in inner and len(inner) > 1


def _split_folders(root: Path, layout: set[tuple[str, ...]], labelled: bool) -> dict[str, str]:
    """Each folder's split, as of `seg_test`. Among cars and boats, `train` is a class.

    `layout` has the paths of the folders that hold images.
    """
    names = {parts[0] for parts in layout}
    splits = {name: min(named) for name in sorted(names) if len(named := splits_in(name)) == 1}
    found = set(splits.values())
    whole = len(splits) == len(names) or ("train" in found and len(found) > 1)
    has_classes = any(len(parts) > 1 and splits.get(parts[0]) == "train" for parts in layout)
    if not whole or (labelled and "train" in found and not has_classes and names - {*splits}):
        return {}
    for split in sorted(found):
        if len(alike := [name for name in splits if splits[name] == split]) > 1:
            if not (labelled and has_classes):
                return {}
            raise CalibrantError(
                f"{root}: {' and '.join(alike[:2])} could each be the {split} split. Move one "
                "out of the folder, or if they are classes, rename them."
            )
    return splits


def _is_doubled(top: str, layout: set[tuple[str, ...]]) -> bool:
    """As in train/train/CLASS, which archives often unpack to."""
    return all(parts[:2] == (top, top) for parts in layout if parts[0] == top)


def _others(files: list[Path], but: list[Path]) -> list[str]:
    taken = set(but)
    return [str(file) for file in files if file not in taken]
