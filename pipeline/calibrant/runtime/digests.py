"""Digests of files."""

import hashlib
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


def dvc_digest(content: bytes) -> str:
    """What dvc.lock records of a file."""
    return hashlib.md5(content, usedforsecurity=False).hexdigest()
