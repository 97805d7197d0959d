"""A cache of values that take a pass over a large file, such as its digest or its mean.

A study's jobs, and every restart of one, would otherwise each read the whole training set again.
A value is stored in the study's scratch folder, beside a fingerprint of the file that it is from.
"""

import json
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from calibrant.io.storage.digests import content_digest, dvc_file_digest, text_digest
from calibrant.io.storage.files import write_text
from calibrant.io.storage.fingerprints import Fingerprint, fingerprint
from calibrant.io.storage.locks import SCRATCH

LARGE_FILE = 16 << 20
NOTES = SCRATCH / "remembered"
Value = TypeVar("Value")
_IN_THIS_PROCESS: dict[tuple[str, Fingerprint], Any] = {}


def remembered_digest(file: Path) -> str | None:
    return remembered("digest", fingerprint(file), lambda: content_digest(file))


def remembered_md5(file: Path) -> str:
    """The file's digest as DVC records it."""
    return remembered("md5", fingerprint(file), lambda: dvc_file_digest(file))


def remembered(what: str, file: Fingerprint | None, compute: Callable[[], Value]) -> Value:
    """Return `compute()`, from the cache if the file is large and unchanged.

    `what` must name everything else that decides the value, and JSON must be able to hold it.
    """
    if file is None or file.size < LARGE_FILE:
        return compute()
    if (what, file) not in _IN_THIS_PROCESS:
        is_in_a_study = Path("dvc.yaml").is_file() and SCRATCH.parent.is_dir()
        _IN_THIS_PROCESS[what, file] = _noted(what, file, compute) if is_in_a_study else compute()
    value: Value = _IN_THIS_PROCESS[what, file]
    return value


def _noted(what: str, file: Fingerprint, compute: Callable[[], Any]) -> Any:
    """Read the value from its note, or compute it. A note that cannot be written is no error."""
    note = NOTES / f"{text_digest(ascii([what, file.path]).encode())[:32]}.json"
    with ExitStack() as stack:
        with suppress(OSError, ValueError):
            NOTES.mkdir(parents=True, exist_ok=True)
            # Jobs that start together wait for the first.
            stack.enter_context(FileLock(note.with_suffix(".lock")))
            seen, value = json.loads(note.read_bytes())
            if seen == list(file):
                return value
        value = compute()
        with suppress(OSError):
            write_text(note, json.dumps([file, value]))
        return value
