"""Finds, from the names on an image's path, its split and the folders that could be its class.

The layouts are CLASS/image.jpg, SPLIT/CLASS/image.jpg and CLASS/SPLIT/image.jpg. Folders that only
wrap others do not count: those around the whole set, the inner one of train/train, and `images`.
"""

import os
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePath

from calibrant.data.sources.folder_files import ADD_ONE, ignoring
from calibrant.data.sources.records import ReadOptions
from calibrant.errors import CalibrantError
from calibrant.io.objections.folders import HOLDERS, Placed, folder_patterns
from calibrant.io.tables.cells import name_in_words
from calibrant.io.tables.split_names import split_in_name, split_named

Folders = tuple[str, ...]


def place_images(folder: Path, images: list[Path], options: ReadOptions) -> list[Placed]:
    """Place each image. One that lies outside the layout gets no split and no folders."""
    parents = {file.parent for file in images}
    root = _root(folder, parents, options.labelled)
    layout = {each.relative_to(root).parts for each in parents if each.is_relative_to(root)}
    inside: dict[Folders, set[str]] = defaultdict(set)
    for parts in layout:
        for depth, name in enumerate(parts):
            inside[parts[:depth]].add(name)
    above = root.relative_to(folder)
    splits = _split_folders(folder, above, layout, options)
    has_splits_inside = not splits and _has_splits_inside(layout)

    def place(parts: Folders) -> tuple[str | None, Folders, PurePath]:
        split, split_depth = None, None
        if splits and parts:
            split, split_depth = splits.get(parts[0]), 0
        elif has_splits_inside and len(parts) > 1:
            split, split_depth = split_named(parts[1]), 1
        if (splits or has_splits_inside) and not split:
            return None, (), above
        depths = [
            depth
            for depth, name in enumerate(parts)
            if depth != split_depth
            and not (len(inside[parts[:depth]]) == 1 and _wraps(name, split))
        ]
        names = tuple(unicodedata.normalize("NFC", parts[depth]) for depth in depths)
        return split, names, above.joinpath(*parts[: depths[0] + 1] if depths else parts)

    places = {root.joinpath(*parts): place(parts) for parts in layout}
    outside = None, (), above
    return [
        Placed(file, file.relative_to(folder), *places.get(file.parent, outside)) for file in images
    ]


def _root(folder: Path, parents: set[Path], labelled: bool) -> Path:
    """Return the folder inside any that wrap the set, whatever pictures lie beside those."""
    root = Path(os.path.commonpath(list(parents)))
    while labelled and (parents := parents - {root}):
        root = Path(os.path.commonpath(list(parents)))
        if root not in parents:
            break
        if len({each.relative_to(root).parts[:1] for each in parents - {root}}) != 1:
            break
    return root.parent if root != folder and split_named(root.name) else root


def _wraps(name: str, split: str | None) -> bool:
    """Whether a folder that has none beside it only holds images, and so names no class."""
    return name_in_words(name) in HOLDERS or (split is not None and split_in_name(name) == split)


def _has_splits_inside(layout: set[Folders]) -> bool:
    """Whether most folders of images lie as in CLASS/train, and there are several splits."""
    inner = [split for parts in layout if len(parts) > 1 and (split := split_named(parts[1]))]
    return len({*inner}) > 1 and 2 * len(inner) > len(layout)


def _split_folders(
    folder: Path, above: PurePath, layout: set[Folders], options: ReadOptions
) -> dict[str, str]:
    """Return the split of each outermost folder, or nothing if they are classes.

    Among cars and boats, `train` is a class.
    """
    names = {parts[0] for parts in layout if parts}
    splits = {name: split for name in sorted(names) if (split := split_in_name(name))}
    found = set(splits.values())
    has_classes = any(len(parts) > 1 and splits.get(parts[0]) == "train" for parts in layout)
    has_others = len(splits) < len(names) or (() in layout and not options.labelled)
    if has_others:
        has_two = "train" in found and len(found) > 1
        if not has_two or (options.labelled and not has_classes):
            return {}
    for split in sorted(found):
        alike = [name for name in splits if splits[name] == split]
        if len(alike) == 1:
            continue
        if not (options.labelled and has_classes):
            return {}
        with_classes = [
            name for name in alike if any(each[0] == name for each in layout if each[1:])
        ]
        if len(with_classes) == 1:
            splits = {
                name: its for name, its in splits.items() if its != split or name in with_classes
            }
            continue
        lines = "".join(
            ignoring(
                options,
                folder_patterns(above / other for other in alike if other != name),
                f"it is {name}",
            )
            for name in alike
        )
        raise CalibrantError(
            f"{folder / above}: {' and '.join(alike)} could each be the {split} split. "
            f"{ADD_ONE}{lines}"
        )
    return splits
