"""Reads 20 Newsgroups ("bydate"): a file a message, in a folder a class. Headers are kept."""

from pathlib import Path, PurePosixPath

import numpy as np

from calibrant.data.sources.archives import read_members
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples

SPLIT_FOLDERS = {"20news-bydate-train": "train", "20news-bydate-test": "test"}


def read_newsgroups(path: Path, splits: tuple[str, ...]) -> dict[str, Samples]:
    """`path` is the archive, or a folder that holds its two folders."""
    files = read_members(path, lambda name: _split_of(name) is not None)
    classes = tuple(sorted({name.parent.name for name in files}))
    found = {}
    for split in splits:
        names = sorted(name for name in files if _split_of(name) == split)
        if not names:
            raise CalibrantError(f"{path} lacks the folder 20news-bydate-{split}. Fetch it again.")
        labels = np.array([classes.index(name.parent.name) for name in names], dtype=np.int64)
        found[split] = Samples.of_texts([files[n].decode("latin1") for n in names], labels, classes)
    return found


def _split_of(name: PurePosixPath) -> str | None:
    return None if name.name.startswith(".") else SPLIT_FOLDERS.get(name.parent.parent.name)
