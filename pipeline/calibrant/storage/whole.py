"""The one way to write: a file or a folder appears at one stroke, or the earlier one stays."""

import os
import re
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


@contextmanager
def whole(target: Path) -> Iterator[Path]:
    """Make the file or folder at the path that this gives. It then takes the target's place."""
    if target.exists() and not (target.is_file() or target.is_dir()):
        # Such as /dev/stdout.
        yield target
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # Only this machine's processes can be asked whether they live. Release 0.2.0 named none.
    name, machine = f".{target.name[:40]}.", f"{socket.gethostname()[:64]}-"
    leftover = re.compile(rf"{re.escape(name)}(?:{re.escape(machine)})?(\d{{1,9}})\.partial")
    for each in filter(None, map(leftover.fullmatch, os.listdir(target.parent))):  # noqa: PTH208
        if not psutil.pid_exists(int(each[1])):
            remove(target.with_name(each[0]))
    partial = target.with_name(f"{name}{machine}{os.getpid()}.partial")
    remove(partial)
    try:
        yield partial
        if target.is_file():
            # Or a power cut could leave neither version.
            with partial.open("rb") as file:
                os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        remove(partial)


def write_bytes(target: Path, content: bytes | memoryview) -> None:
    with whole(target) as partial:
        partial.write_bytes(content)


def copy(source: Path, target: Path) -> None:
    """Of a file, or of a folder to where there is none. The copy has the user's permissions."""
    with whole(target) as partial:
        if source.is_dir():
            partial.mkdir()
            for each in source.iterdir():
                copy(each, partial / each.name)
        else:
            shutil.copyfile(source, partial)


def remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
