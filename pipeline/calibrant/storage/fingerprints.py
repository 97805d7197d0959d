"""What tells that a file is as it was, without reading it."""

from pathlib import Path
from typing import NamedTuple


class Fingerprint(NamedTuple):
    path: str
    size: int
    inode: int
    modified: int
    changed: int  # which no program can set back, as `cp -p` does with the time of modification


def fingerprint(file: Path) -> Fingerprint | None:
    try:
        status = file.stat()
    except OSError:
        return None
    times = status.st_mtime_ns, status.st_ctime_ns
    return Fingerprint(str(file.resolve()), status.st_size, status.st_ino, *times)
