"""Digests of files."""

import hashlib
import json
from contextlib import suppress
from functools import partial
from pathlib import Path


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


def dvc_digest(content: bytes) -> str:
    """What dvc.lock records of a file."""
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def dvc_file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, partial(hashlib.md5, usedforsecurity=False)).hexdigest()


def dvc_listing(folder: Path) -> bytes:
    """What DVC stores of a folder, and records the digest of."""
    names = sorted(f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file())
    return json.dumps([{"md5": dvc_file_digest(folder / n), "relpath": n} for n in names]).encode()
