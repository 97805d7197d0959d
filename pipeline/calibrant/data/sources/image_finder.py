"""Finds the image that a cell of a listing names."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

from calibrant.data.pictures import Picture
from calibrant.errors import CalibrantError
from calibrant.io.objections.folders import names_made_images
from calibrant.io.tables.split_names import split_in_name

Parts = tuple[str, ...]


class ImageFinder:
    """A listed path is relative to the listing, or is the end of the path of one of the `images`.

    Its suffix may be left out. Of another machine's path, or of an address, the name may be enough.
    """

    def __init__(self, folder: Path, images: Sequence[Path] = ()) -> None:
        self._by_path = {os.path.normpath(file): file for file in images}
        # Each image and its folders, under its name with and without the suffix.
        self._by_name: dict[str, list[tuple[Path, Parts]]] = defaultdict(list)
        for file in images:
            *folders, name = _parts(file.relative_to(folder))
            for each in {name, PurePath(name).stem}:
                self._by_name[each].append((file, tuple(folders)))

    def find(self, listing: Path, cell: Any) -> list[Path]:
        """Return all the images that the cell could mean."""
        listed = _as_path(cell)
        if not listed.name:
            return []
        beside = listing.parent / listed
        # This says no where a text is too long to be a file's name, and `Path.is_file` raises.
        if os.path.isfile(beside):  # noqa: PTH113
            return [self._by_path.get(os.path.normpath(beside), beside)]
        *given, name = _parts(listed)
        named = self._by_name.get(name, [])
        found = [each for each in named if _end_alike(given, each[1])]
        if not found and len(named) == 1 and (listed.is_absolute() or ":" in listed.parts[0]):
            found = named
        if len(found) > 1:
            found = [each for each in found if not any(map(names_made_images, each[1]))] or found
            found = [each for each in found if each[0].is_relative_to(listing.parent)] or found
        if len(found) > 1 and (split := split_in_name(listing.stem)):
            found = [each for each in found if split in map(split_in_name, each[1])] or found
        return [file for file, _ in found]

    def picture(self, listing: Path, cell: Any, place: str) -> Picture:
        found = self.find(listing, cell)
        if len(found) == 1:
            return Picture.of(str(found[0]), str(found[0]))
        problem = f"does not exist. Give its path from {listing.parent}"
        if found:
            problem = (
                f"could be {found[0]} or {found[1]}. Give its path from {listing.parent}, or leave "
                "one's folder out with the key ignore_files"
            )
        raise CalibrantError(f"{place}: the image '{_as_path(cell)}' {problem}.")


def _as_path(cell: Any) -> PurePath:
    return PurePath(str(cell).strip().replace("\\", "/"))


def _end_alike(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether the shorter of two paths is the end of the other."""
    return all(one == other for one, other in zip(first[::-1], second[::-1], strict=False))


def _parts(path: PurePath) -> Parts:
    """Return the names on a path in one spelling, since systems differ in accents and suffixes."""
    *folders, name = (unicodedata.normalize("NFC", part) for part in path.parts)
    stem, dot, suffix = name.rpartition(".")
    return *folders, f"{stem}.{suffix.lower()}" if dot else name
