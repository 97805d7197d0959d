"""Image files in a folder a class, with or without folders for the splits above those."""

import os
import re
import unicodedata
from pathlib import Path

from calibrant.data.pictures import Picture, is_image
from calibrant.data.sources.records import Record, Records, not_read, split_named, splits_in
from calibrant.errors import CalibrantError

# Such a file is meant as an image, so if it cannot be read it is refused, not passed over.
IMAGE_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|webp|bmp|gif|tiff?|p[pg]m|jp2|avif|tga|hei[cf])")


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
    folder: Path, files: list[Path], images: list[Path], labelled: bool
) -> Records:
    found = Records(notes=not_read(_others(files, images), "no image"))
    root = Path(os.path.commonpath([file.parent for file in images]))
    root = root.parent if root != folder and split_named(root.name) else root
    layout = {file.relative_to(root).parts[:-1] or (file.name,) for file in images}
    splits = _split_folders(root, layout, labelled)
    doubled = {top for top in splits if _is_doubled(top, layout)}
    wanted = next(
        (each for each in ("test", "validation", "train") if each in splits.values()), None
    )
    read = []
    for file in images:
        *folders, _ = file.relative_to(root).parts
        split = splits.get(folders[0]) if folders else None
        if splits and folders:
            del folders[: 1 + (folders[0] in doubled)]
        if not labelled and split == wanted:
            found.records.append(Record(str(file), Picture.of(str(file), str(file))))
        elif labelled and folders and (split or not splits):
            name = unicodedata.normalize("NFC", folders[0])
            found.records.append(Record(str(file), Picture.of(str(file), str(file)), name, split))
        else:
            continue
        read.append(file)
    if not read:
        raise CalibrantError(
            f"{folder} has images, but not in a folder for each class. Arrange them as "
            "CLASS/image.jpg, or as train/CLASS/image.jpg and test/CLASS/image.jpg."
        )
    reason = "in no class's folder" if labelled else f"outside the {wanted} split"
    found.notes += not_read(_others(images, read), reason)
    if labelled:
        parents = [root / top / top if top in doubled else root / top for top in splits] or [root]
        used = {parent for file in read for parent in file.parents}
        listed = sorted(
            each for parent in parents for each in parent.glob("[!.]*") if each.is_dir()
        )
        found.notes += not_read(_others(listed, list(used)), "a folder without images")
    return found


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
