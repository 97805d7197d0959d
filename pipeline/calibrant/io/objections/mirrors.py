"""Objections to images that seem to be made from others: masks, thumbnails and other copies.

As samples, they would put a copy of a training image into the test set, or a mask among photos.
Equal file names alone show little, since many sets count from 0 in every folder.
"""

import filecmp
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath

import numpy as np
from numpy.typing import NDArray

from calibrant.io.objections.folders import (
    Objection,
    Placed,
    escaped,
    folder_patterns,
    names_made_images,
)
from calibrant.io.tables.cells import name_in_words
from calibrant.messages import summarize_names

# These can also be classes, so such a folder must repeat another's file names too.
MAYBE_MADE_FOLDER = re.compile(r"mask|seg|labels?|depth|thumb|small|gr[ae]y|crops?|\d+x\d+")
MADE_FILE = re.compile(
    r"mask|seg|segmentation|segmented|gt|trimap|thumb|thumbnail|resized|aug|augmented|copy"
    r"|flip|flipped|rot|rotated|cropped|overlay"
)
SEPARATOR = re.compile(r"[\s_.(-]")
FEWEST = 3  # images that must show a pattern
MOST_NAMES_REPEATED = 0.8  # of a folder's
MOST_VERSIONS = 3  # of one image. A name in more classes than that is a pose or a font
LUMA = (0.299, 0.587, 0.114)
PROBES = 4  # the images of each folder whose pixels are compared
MOST_FOLDERS_COMPARED = 1000
SAME_PICTURE = 0.9  # a correlation of small grey versions
MOST_MASK_COLOURS, FEWEST_PHOTO_COLOURS = 8, 32
# Returns a file's height and width, and a small RGB version whose colours are not blended.
Sketcher = Callable[[Path], tuple[tuple[int, int], NDArray[np.uint8]]]


def made_from_others(images: Sequence[Placed], sketch: Sketcher) -> Objection | None:
    """Return the first objection. Those that need only names come first, since they are quick."""
    folders: dict[PurePath, list[Placed]] = defaultdict(list)
    for image in images:
        folders[image.path.parent].append(image)
    return (
        _named_folders(folders)
        or _extended_names(images)
        or _named_files(folders)
        or _equal_files(images)
        or _repeated_names(folders)
        or _repeated_pictures(folders, sketch)
    )


def _named_folders(folders: dict[PurePath, list[Placed]]) -> Objection | None:
    """Find folders such as `masks`, unless all images lie in such, as in `cat_resized`."""
    found = [
        [name for name in first.folders if names_made_images(name)]
        for first, *_ in folders.values()
    ]
    names = sorted({each[-1] for each in found if each})
    if not names or all(found):
        return None
    return Objection(
        f"the images in {summarize_names(names)} would be read as samples, and folders of such a "
        "name usually hold masks or copies of other images.",
        [f"{escaped(name)}/" for name in names],
    )


def _extended_names(images: Sequence[Placed]) -> Objection | None:
    """Find files such as `x_mask.png` or `x.png` beside `x.jpg`.

    What is added must be a word such as `mask`, or else be added to half of a class's images.
    """
    by_stem: dict[tuple[PurePath, str], Placed] = {}
    for image in images:
        by_stem.setdefault((image.path.parent, image.path.stem), image)
    extended: dict[tuple[PurePath, str], list[tuple[Placed, Placed]]] = defaultdict(list)
    for image in images:
        folder = image.path.parent
        for stem, added, form in _shorter_stems(image.path):
            original = by_stem.get((folder, stem), image)
            if original is image:
                continue
            # A number alone, as in `image (2)`, is also how different pictures are told apart.
            if any(map(str.isalpha, added)) or filecmp.cmp(
                image.file, original.file, shallow=False
            ):
                pattern = form.format(re.sub(r"\d+", "[0-9]*", escaped(added)))
                extended[image.top, pattern].append((image, original))
                break
    originals = Counter(image.top for image in images)
    for (top, _), pairs in extended.items():
        originals[top] -= len(pairs)
    patterns, examples = set(), []
    for (top, pattern), pairs in extended.items():
        if _made_words(pattern) or len(pairs) >= max(FEWEST, originals[top] / 2):
            patterns.add(pattern)
            examples.append(pairs[0])
    if not examples:
        return None
    made, original = examples[0]
    return Objection(
        f"{made.path} is named after {original.path.name} beside it, as a mask or a copy would be.",
        sorted(patterns),
    )


def _shorter_stems(path: PurePath) -> Iterator[tuple[str, str, str]]:
    """Yield each stem that this file's name may extend, what it adds, and a pattern around that."""
    stem = path.stem
    yield stem, path.suffix, "*{}"
    cuts = [cut.start() for cut in SEPARATOR.finditer(stem)]
    yield from ((stem[:cut], stem[cut:], "*{}.*") for cut in cuts)
    yield from ((stem[cut + 1 :], stem[: cut + 1], "{}*.*") for cut in cuts)


def _made_words(name: str) -> set[str]:
    return set(filter(MADE_FILE.fullmatch, re.findall(r"[a-z]+", name_in_words(name))))


def _named_files(folders: dict[PurePath, list[Placed]]) -> Objection | None:
    """Find a word such as `aug` in a quarter of a folder's file names, but not in all."""
    for folder, images in folders.items():
        counts = Counter(word for each in images for word in _made_words(each.path.stem))
        for word, count in sorted(counts.items()):
            is_the_class = word in folder.as_posix().casefold()
            if max(FEWEST, len(images) / 4) <= count < len(images) and not is_the_class:
                example = next(each.path for each in images if word in _made_words(each.path.stem))
                spelt = re.findall(word, example.stem, re.IGNORECASE)[0]
                return Objection(
                    f"{count:,} of the {len(images):,} images in {folder} have `{spelt}` in their "
                    f"names, as masks or copies do. One is {example.name}.",
                    [f"*{spelt}*.*"],
                )
    return None


def _equal_files(images: Sequence[Placed]) -> Objection | None:
    """Find a folder of which half the files are in another folder too, under the same names.

    A class's images that recur in another split are left to the note on repeated samples.
    """
    alike: dict[tuple[str, int], list[Placed]] = defaultdict(list)
    for image in images:
        if image.file.exists():
            alike[image.path.name, image.file.stat().st_size].append(image)
    equals: dict[PurePath, dict[Placed, PurePath]] = defaultdict(dict)
    for group in (each for each in alike.values() if len(each) > 1):
        first_with: dict[bytes, Placed] = {}
        for image in group:
            first = first_with.setdefault(hashlib.sha256(image.file.read_bytes()).digest(), image)
            if first.folders != image.folders:
                equals[image.path.parent][image] = first.path.parent
                equals[first.path.parent][first] = image.path.parent
    sizes = Counter(image.path.parent for image in images)
    copies = [each for each in equals if len(equals[each]) >= max(FEWEST, sizes[each] / 2)]
    if not copies:
        return None
    # Which of two equal folders is the copy is not known. The deeper or later one is named first.
    copy = max(copies, key=lambda each: (len(equals[each]) / sizes[each], len(each.parts), each))
    original = next(iter(equals[copy].values()))
    seen = f"{len(equals[copy]):,} files of {copy} are also in other folders, such as {original}."
    return _either(seen, copy, original)


def _repeated_names(folders: dict[PurePath, list[Placed]]) -> Objection | None:
    """Find a folder most of whose file names recur in other folders of its split."""
    by_stem: dict[tuple[str | None, str], list[Placed]] = defaultdict(list)
    in_class: dict[tuple[PurePath, str | None, str], list[Placed]] = defaultdict(list)
    for images in folders.values():
        for stem, image in {each.path.stem: each for each in images}.items():
            by_stem[image.split, stem].append(image)
            in_class[image.top, image.split, stem].append(image)
    # From the last, since of two such folders the later or deeper is more often the copy.
    for folder, images in sorted(folders.items(), reverse=True):
        top, split = images[0].top, images[0].split
        stems = sorted({each.path.stem for each in images})
        is_named = bool(MAYBE_MADE_FOLDER.fullmatch(name_in_words(folder.name)))
        if _count_from_the_start(stems) and not (is_named and folder != top):
            continue
        # Numbers recur across classes by chance, and so may names that many classes have.
        looks_everywhere = is_named or not _are_numbered(stems)
        repeated = []
        for stem in stems:
            holders = by_stem[split, stem]
            if not (looks_everywhere and len(holders) <= MOST_VERSIONS):
                holders = in_class[top, split, stem]
            if len(holders) > 1:
                repeated.append(holders)
        if len(repeated) >= max(FEWEST, MOST_NAMES_REPEATED * len(stems)):
            namesake = next(each.path for each in repeated[0] if each.path.parent != folder)
            seen = (
                f"the names of {len(repeated):,} images in {folder} recur in other folders, as "
                f"those of masks or copies do. One is {namesake}."
            )
            return _either(seen, folder, namesake.parent)
    return None


def _are_numbered(stems: list[str]) -> bool:
    """Whether names are a few texts with numbers, as `img_1`, `img_2` and `download (1)` are."""
    return 2 * len({re.sub(r"[\d\W]+", "", stem) for stem in stems}) <= len(stems)


def _count_from_the_start(stems: list[str]) -> bool:
    numbers = [int(digits[-1]) for stem in stems if (digits := re.findall(r"\d{1,18}", stem))]
    return _are_numbered(stems) and bool(numbers) and min(numbers) <= len(stems)


def _repeated_pictures(folders: dict[PurePath, list[Placed]], sketch: Sketcher) -> Objection | None:
    """Compare a few images of equal names in the folders of one split that begin with those."""
    groups: dict[tuple[str | None, ...], list[list[Placed]]] = defaultdict(list)
    for images in folders.values():
        by_stem = {each.path.stem: each for each in images}
        stems = sorted(by_stem)[:PROBES]
        if len(stems) >= FEWEST:
            groups[images[0].split, *stems].append([by_stem[stem] for stem in stems])
    for group in groups.values():
        if len(group) > 1 and (found := _compare(group[:MOST_FOLDERS_COMPARED], sketch)):
            return found
    return None


def _compare(group: list[list[Placed]], sketch: Sketcher) -> Objection | None:
    """`group` has, for each of some folders, its images of the same few names."""
    folders = [probes[0].path.parent for probes in group]
    sketches = [[sketch(image.file) for image in probes] for probes in group]
    sizes = [tuple(size for size, _ in each) for each in sketches]
    pixels = np.array([[small for _, small in each] for each in sketches])  # folder, image, y, x, 3
    colours = [
        max(len(np.unique(small.reshape(-1, 3), axis=0)) for small in each) for each in pixels
    ]
    photos = defaultdict(list)
    for at, count in enumerate(colours):
        if count >= FEWEST_PHOTO_COLOURS:
            photos[sizes[at]].append(folders[at])
    for at, count in enumerate(colours):
        if 1 < count <= MOST_MASK_COLOURS and sizes[at] in photos:
            mask = folders[at]
            photo = max(photos[sizes[at]], key=lambda each: len({*each.parts} & {*mask.parts}))
            return Objection(
                f"the first images of {mask} have the names and sizes of those in {photo}, and at "
                f"most {count} colours, as masks do.",
                _patterns_apart(mask, photo),
            )
    likeness = np.triu(_correlations(pixels), k=1)
    one, other = np.unravel_index(likeness.argmax(), likeness.shape)
    if likeness[one, other] < SAME_PICTURE:
        return None
    copy, original = sorted((other, one), key=lambda at: (sizes[at], -len(folders[at].parts)))
    seen = (
        f"the first images of {folders[copy]} have the names of those in {folders[original]}, and "
        "look like them."
    )
    return _either(seen, folders[copy], folders[original])


def _correlations(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """How alike each two folders' images are, apart from what all of one folder's have in common.

    `pixels` has the shape (folders, images, side, side, 3), and the side is a multiple of 4.
    """
    folders, images, side = pixels.shape[:3]
    blocks = pixels.reshape(folders, images, side // 4, 4, side // 4, 4, 3)
    grey = (blocks.mean(axis=(3, 5)) @ LUMA).astype(np.float32).reshape(folders, images, -1)
    grey -= grey.mean(axis=2, keepdims=True)
    rows = (grey - grey.mean(axis=1, keepdims=True)).reshape(folders, -1)
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    correlations: NDArray[np.float32] = rows @ rows.T
    return correlations


def _either(seen: str, copy: PurePath, original: PurePath) -> Objection:
    holds_the_copy = original in copy.parents
    instead = [] if holds_the_copy else _patterns_apart(original, copy)
    return Objection(seen, _patterns_apart(copy, original), instead)


def _patterns_apart(folder: PurePath, other: PurePath) -> list[str]:
    """Match a folder by the name that sets it apart, so that its like in every class match too.

    Of a name such as `Trout GT` beside `Trout`, only what is added sets it apart.
    """
    own = [name for name in folder.parts if name not in other.parts]
    if own:
        for name in map(re.escape, other.parts):
            if added := re.fullmatch(rf"{name}([\W_]+[^\W\d_].*)", own[0]):
                return [f"*{escaped(added[1])}/"]
            if added := re.fullmatch(rf"([^\W\d_].*[\W_]){name}", own[0]):
                return [f"{escaped(added[1])}*/"]
        return [f"{escaped(own[0])}/"]
    if folder in other.parents:
        inside = folder_patterns([folder])[0] if folder.parts else "/"
        return [f"{inside}*.*"]
    return folder_patterns([folder])
