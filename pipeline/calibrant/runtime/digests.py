"""Digests of files."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

LARGE_FILE = 64 << 20


def source_digest(path: Path) -> str | None:
    return text_digest(path.read_bytes()) if path.is_file() else None


def text_digest(content: bytes) -> str:
    """The same whichever line ends git checked the file out with."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def content_digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(file: str | Path) -> tuple[int, int] | None:
    """Its size and time."""
    with suppress(OSError):
        status = Path(file).stat()
        return status.st_size, status.st_mtime_ns
    return None


def remembered_digest(file: Path) -> str | None:
    """A large file is not read again unless it has been touched."""
    seen = stamp(file)
    return _remembered(file, seen) if seen and seen[0] >= LARGE_FILE else content_digest(file)


@cache
def _remembered(file: Path, seen: tuple[int, int]) -> str | None:
    return content_digest(file)


def dvc_digest(content: bytes) -> str:
    """What dvc.lock records of a file."""
    return hashlib.md5(content, usedforsecurity=False).hexdigest()
