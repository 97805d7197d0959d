"""Recognises the benchmark sets that their publishers give out as one archive."""

import contextlib
import gzip
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from calibrant.data.sources.archives import DAMAGE
from calibrant.data.sources.cifar import read_cifar
from calibrant.data.sources.newsgroups import read_newsgroups
from calibrant.data.sources.web_of_science import read_web_of_science
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples

Splits = tuple[str, ...]


@dataclass(frozen=True)
class Official:
    """A set's reader, its archive's name, and a pattern for a file of the unpacked set.

    The pattern starts at the folder that `read` takes.
    """

    read: Callable[[Path, Splits], dict[str, Samples]]
    archive: str
    marker: str


SETS = {
    "cifar10": Official(read_cifar, "cifar-10-python.tar.gz", "batches.meta"),
    "cifar100": Official(read_cifar, "cifar-100-python.tar.gz", "meta"),
    "20newsgroups": Official(read_newsgroups, "20news-bydate.tar.gz", "20news-bydate-test/*/*"),
    "wos": Official(read_web_of_science, "WebOfScience.zip", "WOS46985/X.txt"),
}


def read_archive(path: Path, splits: Splits) -> dict[str, Samples]:
    """The set is told from how the archive begins, since a download may have any name."""
    with path.open("rb") as file:
        start = file.read(100)
    # Damage is left for the reader to report.
    with contextlib.suppress(*DAMAGE), gzip.open(path) as unpacked:
        start = unpacked.read(100)
    if start.startswith(b"PK"):
        return read_web_of_science(path, splits)
    return (read_newsgroups if b"20news" in start else read_cifar)(path, splits)


def find_official(
    files: list[Path], name: str, any_set: bool
) -> Callable[[Splits], dict[str, Samples]] | None:
    """Return a reader for the set called `name` among the files, or with `any_set`, for any."""
    if name not in SETS and not any_set:
        return None
    candidates = [SETS[name]] if name in SETS else list(SETS.values())
    found = {}
    for official in candidates:
        depth = official.marker.count("/")
        copies = [file.parents[depth] for file in files if file.match(official.marker)]
        copies += [file for file in files if file.name == official.archive]
        if copies:
            found[copies[0]] = partial(official.read, copies[0])
    if len(found) > 1:
        raise CalibrantError(f"{' and '.join(map(str, found))} could each be meant. Point at one.")
    return found.popitem()[1] if found else None
