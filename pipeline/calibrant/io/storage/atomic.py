"""Atomic writing: a file or a folder appears complete, or the earlier one stays.

Every file is written through here, so that a kill or a full disk never leaves half of one.
"""

import os
import re
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces `target` if the block ends normally."""
    if target.exists() and not (target.is_file() or target.is_dir()):
        # A device or a pipe, such as /dev/stdout, cannot be replaced.
        yield target
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix, machine = f".{target.name[:40]}.", f"{socket.gethostname()[:64]}-"
    _remove_leftovers(target.parent, prefix, machine)
    partial = target.with_name(f"{prefix}{machine}{os.getpid()}.partial")
    remove(partial)
    try:
        yield partial
        if target.is_file():
            # Without this, a power cut could leave neither version.
            with partial.open("rb") as file:
                os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        remove(partial)


def write_bytes(target: Path, content: bytes | memoryview) -> None:
    with atomically(target) as partial:
        partial.write_bytes(content)


def copy(source: Path, target: Path) -> None:
    """Copy a file, or a folder to where there is none. The copy gets the user's permissions."""
    with atomically(target) as partial:
        if source.is_dir():
            partial.mkdir()
            for each in source.iterdir():
                copy(each, partial / each.name)
        else:
            shutil.copyfile(source, partial)


def remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def _remove_leftovers(folder: Path, prefix: str, machine: str) -> None:
    """Remove the temporary files of this machine's processes that were killed while writing."""
    # Those that release 0.2.0 left behind name no machine.
    leftover = re.compile(rf"{re.escape(prefix)}(?:{re.escape(machine)})?(\d{{1,9}})\.partial")
    for name in os.listdir(folder):  # noqa: PTH208 (a Path for each file would be slow)
        match = leftover.fullmatch(name)
        if match and not psutil.pid_exists(int(match[1])):
            remove(folder / name)
