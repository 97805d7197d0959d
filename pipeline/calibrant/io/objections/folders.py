"""Objections to the classes and splits that a folder of images was read with.

Each check says what it has seen, and which patterns of `ignore_files` would leave the doubtful
images out. `mirrors.py` has the checks for masks, thumbnails and other copies of the samples.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from calibrant.io.class_matching import class_key
from calibrant.io.tables.cells import name_in_words
from calibrant.io.tables.split_names import split_named, splits_in
from calibrant.messages import summarize_names

# The usual names of a folder that holds a set's images, whatever their classes.
HOLDERS = {"images", "image", "imgs", "img", "jpegimages", "data", "dataset", "raw", "all"}
NO_CLASSES = {
    *("docs", "doc", "assets", "figures", "plots", "logs", "runs", "results", "output", "outputs"),
    *("sample", "samples", "examples", "demo", "meta", "tmp", "temp", "cache", "extra", "labels"),
    *("label", "seg"),
    *("pred", "predict", "prediction", "predictions", "inference", "holdout", "new_folder"),
    *("test_images", "test_set", "testset", "sample_images", "untitled_folder", "todo"),
}
# Where labelling tools put the images that have no class: `no_label`, `Untagged`, `to_sort`.
NOT_LABELLED = re.compile(
    r"(un|no|not|non|without|missing|needs|to|to_be)_?"
    r"(label|tag|class|categor|annotat|sort|assign|review)\w*"
)
# Inner folders that say when or from whom images were taken: dates, long ids and the usual words.
OCCASION = re.compile(
    r"\d{4}|\d\D+\d+\D+\d"
    r"|^(session|patient|subject|participant|case|visit|batch|day|camera|video|slide)(\d|_|$)"
)
# Folders of masks and copies. The names on the last line must stand alone.
MADE_FOLDER = re.compile(
    r"(\w+_)?(masks|ground_?truths?|annotations?|segmentations?|trimaps?|thumbnails?|resized"
    r"|aug|augmented|augmentations?|flipped|gr[ae]yscale|backups?|duplicates|copy)(_\w+)?"
    r"|gt|thumbs|previews?|segmented|cropped|overlays?"
)
PART = re.compile(
    r"(\w+_)?(part|fold|batch|chunk|shard|split|set|subset|images|archive"
    r"|loc|location|site|station|cam|camera|session|patient|plate|slide|video)_?\d+"
)
SPLIT_TABLE = re.compile(r"(splits?|partitions?)\d*(_|$)")
NAMES_TRIED = 20
LOPSIDED = 0.9  # of the images


@dataclass(frozen=True, slots=True, eq=False)
class Placed:
    """An image, with its `path` from the data's folder.

    `folders` are those on that path that could name its class, and `top` is the path of the first.
    """

    file: Path
    path: PurePath
    split: str | None
    folders: tuple[str, ...]
    top: PurePath


@dataclass(frozen=True)
class Objection:
    """What was seen, and the patterns that match the doubtful images.

    Where either of two folders could be the doubtful one, `instead` matches the other.
    """

    seen: str
    patterns: Sequence[str]
    instead: Sequence[str] = ()


def escaped(name: str) -> str:
    """Return a name as a pattern of .gitignore that matches only that name."""
    return re.sub(r"[][*?\\]|^[#!]| $", r"\\\g<0>", name)


def file_pattern(file: PurePath) -> str:
    return f"/{escaped(file.as_posix())}"


def folder_patterns(folders: Iterable[PurePath]) -> list[str]:
    return sorted({f"/{escaped(folder.as_posix())}/" for folder in folders})


def names_no_class(name: str) -> bool:
    """Whether a folder is named for its place in a data set, as `images` and `part_1` are."""
    words = name_in_words(name)
    # A train is also a vehicle.
    is_held_back = split_named(re.sub(r"_?\d+$", "", words)) in ("validation", "test")
    return is_held_back or words in HOLDERS or _is_set_aside(words) or bool(PART.fullmatch(words))


def _is_set_aside(words: str) -> bool:
    return words in NO_CLASSES or bool(NOT_LABELLED.fullmatch(words))


def names_made_images(name: str) -> bool:
    """Whether a folder is named as those are that hold masks or copies of other images."""
    return bool(MADE_FOLDER.fullmatch(name_in_words(name)))


def nested_set(images: Sequence[Placed]) -> Objection | None:
    """Find an outermost folder that holds folders named as those beside it."""
    tops = {each.folders[0] for each in images}
    inside: dict[PurePath, set[str]] = defaultdict(set)
    for top, (name, *inner) in {(each.top, each.folders) for each in images}:
        inside[top] |= tops.intersection(inner) - {name}
    nested = sorted(top for top, names in inside.items() if names)
    if not nested:
        return None
    return Objection(
        f"{nested[0]} holds folders named as those beside it "
        f"({summarize_names(sorted(inside[nested[0]]))}), as a copy of the set would.",
        folder_patterns(nested),
    )


def unlikely_class(images: Sequence[Placed]) -> Objection | None:
    """Find outermost folders whose names are seldom those of classes."""
    tops = sorted({each.top for each in images})
    doubtful = [top for top in tops if names_no_class(top.name)]
    # A folder such as `data` may hold the classes, so the others are asked about first.
    doubtful = [top for top in doubtful if name_in_words(top.name) not in HOLDERS] or doubtful
    if not doubtful:
        return None
    return Objection(
        f"{summarize_names(list(map(str, doubtful)))} would be read as a class, and such a name "
        "seldom is one.",
        folder_patterns(doubtful),
    )


def unlikely_inner_folder(images: Sequence[Placed]) -> Objection | None:
    """Find folders such as `output` or `unsorted` that lie in a class's, beside other images."""
    layout = {each.folders for each in images}
    doubtful = {
        folders: names
        for folders in layout
        if (names := [name for name in folders[1:] if _is_set_aside(name_in_words(name))])
    }
    if not doubtful or len(doubtful) == len(layout):
        return None
    names = sorted({each[0] for each in doubtful.values()})
    return Objection(
        f"the images in {'/'.join(min(doubtful))} would be read as samples of {min(doubtful)[0]}, "
        "and a folder of such a name often holds others.",
        [f"{escaped(name)}/" for name in names],
    )


def splits_in_class_names(images: Sequence[Placed]) -> Objection | None:
    """Find two classes whose names differ only in a split's word: `cat_train` and `cat_test`."""
    first_of: dict[tuple[str, ...], tuple[PurePath, set[str | None]]] = {}
    for top in sorted({each.top for each in images}):
        words = name_in_words(top.name).split("_")
        splits = set(map(split_named, words))
        rest = tuple(word for word in words if not split_named(word))
        other, its_splits = first_of.setdefault(rest, (top, splits))
        if its_splits != splits:
            return Objection(
                f"{other} and {top} would be two classes, and their names differ only in the word "
                "for a split. For splits, arrange the images as train/CLASS and test/CLASS.",
                folder_patterns([top]),
                folder_patterns([other]),
            )
    return None


def class_that_training_lacks(classes: dict[Placed, str]) -> Objection | None:
    """Find folders of the validation or test split whose class no training image has."""
    trained = {name for image, name in classes.items() if image.split == "train"}
    known = set(map(class_key, trained))
    unknown = {name for name in {*classes.values()} if class_key(name) not in known}
    lacking = [image for image, name in classes.items() if name in unknown]
    if not trained or not lacking:
        return None
    names = sorted(unknown)
    return Objection(
        f"no training image has the class {summarize_names(names)}, which {lacking[0].path} would "
        f"have. The training classes are {summarize_names(sorted(trained))}.",
        folder_patterns(image.path.parent for image in lacking),
    )


def splits_in_tables(tables: Iterable[PurePath], images: Sequence[PurePath]) -> Objection | None:
    """Find tables with names such as `train_test_split`, unless they are notes on one image."""
    stems = {image.stem for image in images}
    named = [
        table
        for table in tables
        if table.stem not in stems
        and (SPLIT_TABLE.search(name_in_words(table.stem)) or table.parent.name.lower() == "splits")
    ]
    if not named:
        return None
    return Objection(
        f"{summarize_names(list(map(str, named)))} may say which split each image is in.",
        [file_pattern(table) for table in named],
    )


def splits_in_file_names(
    images: Sequence[PurePath], confirmed: Container[PurePath]
) -> Objection | None:
    """Find names such as `train_1.jpg` and `test_1.jpg`. To confirm one image settles it."""
    of_split = defaultdict(list)
    for image in images:
        for split in splits_in(image.stem):
            of_split[split].append(image)
    if len(of_split) < 2 or 2 * sum(map(len, of_split.values())) <= len(images):
        return None
    first, second, *_ = (each[0] for each in of_split.values())
    if first in confirmed:
        return None
    return Objection(
        f"the images' names may give their splits, as in {first} and {second}.",
        [f"!{file_pattern(first)}"],
    )


def names_most_images(content: bytes, images: Sequence[Placed]) -> bool:
    """Whether the text of a file, such as COCO's annotations, has most of some images' names."""
    tried = images[:: max(1, len(images) // NAMES_TRIED)]
    found = sum(os.fsencode(each.path.name) in content for each in tried)
    return 2 * found > len(tried)


def rival_level(images: Sequence[Placed]) -> tuple[int, list[str]] | None:
    """Find a deeper level of folders that could be the classes as well as the outermost.

    Return its number, from 1 or else -1 for the innermost, and its folders' names. That is so if
    the outermost folders have the same ones inside, as sites or folds do, if one of them may be
    a folder around the whole set, or if they may be groups of classes.
    """
    counts = Counter(each.folders for each in images)
    depth = max(map(len, counts), default=0)
    for level in (-1, *range(2, depth)):
        tops_of: dict[str, set[str]] = defaultdict(set)
        images_of = Counter[str]()
        for folders, count in counts.items():
            if len(folders) >= max(level, 2):
                name = folders[level - 1 if level > 0 else level]
                tops_of[name].add(folders[0])
                images_of[name] += count
        shared = [name for name, tops in tops_of.items() if len(tops) > 1]
        if len(shared) > 1 and 2 * sum(images_of[name] for name in shared) > len(images):
            return level, sorted(tops_of)
    tops = Counter(each.folders[0] for each in images)
    for top, count in tops.items():
        own = [folders for folders in counts if folders[0] == top]
        has_one_flat_neighbour = (
            len(tops) == 2 and len(counts) == len(own) + 1 and min(map(len, counts)) == 1
        )
        may_wrap = count > LOPSIDED * len(images) or has_one_flat_neighbour
        may_wrap |= name_in_words(top) in HOLDERS or split_named(top) is not None
        if may_wrap and len(own) > 1 and (top,) not in own:
            return -1, sorted({folders[-1] for folders in counts})
    return _level_in_groups(set(counts))


def _level_in_groups(layout: set[tuple[str, ...]]) -> tuple[int, list[str]] | None:
    """Find the classes of GROUP/CLASS, where most outermost folders hold only further folders.

    One of them must hold several whose names differ in more than a number or a date.
    """
    inside: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for top, *inner in layout:
        if (top,) not in layout:
            inside[top].add(tuple(filter(None, map(_wording, inner))))
    has_groups = any(len(wordings - {()}) > 1 for wordings in inside.values())
    if not has_groups or 2 * len(inside) <= len({folders[0] for folders in layout}):
        return None
    if all(len(folders) > 2 and not _wording(folders[-1]) for folders in layout):
        return 2, sorted({folders[1] for folders in layout})
    return -1, sorted({folders[-1] for folders in layout})


def _wording(name: str) -> str:
    """Return the letters of a folder's name, or none if it is plainly no class."""
    words = name_in_words(name)
    return "" if names_no_class(name) or OCCASION.search(words) else re.sub(r"[\d_]", "", words)
