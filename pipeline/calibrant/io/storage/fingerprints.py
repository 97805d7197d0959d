"""A file's size, inode and times, which show that it is unchanged without reading it."""

from pathlib import Path
from typing import NamedTuple


class Fingerprint(NamedTuple):
    path: str
    size: int
    inode: int
    modified: int
    changed: int  # the ctime. Unlike `modified`, no program can set it back


def fingerprint(file: Path) -> Fingerprint | None:
    try:
        status = file.stat()
    except OSError:
        return None
    times = status.st_mtime_ns, status.st_ctime_ns
    return Fingerprint(str(file.resolve()), status.st_size, status.st_ino, *times)
