"""A file or a folder that appears at one stroke, so that a failure cannot leave a part of it."""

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
    # Only this machine's processes can be asked whether they live.
    prefix = f".{target.name[:50]}.{socket.gethostname()[:64]}-"
    for each in target.parent.glob(".*.partial"):
        left = re.fullmatch(rf"{re.escape(prefix)}(\d+)\.partial", each.name)
        if left and not psutil.pid_exists(int(left[1])):
            _remove(each)
    partial = target.with_name(f"{prefix}{os.getpid()}.partial")
    _remove(partial)
    try:
        yield partial
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        _remove(partial)


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
