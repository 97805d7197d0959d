"""What takes a pass over a large file, worked out once for all jobs, starts and requeues."""

import json
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from calibrant.runtime.digests import content_digest, dvc_file_digest, text_digest
from calibrant.runtime.scratch import FOLDER
from calibrant.storage.files import write_text
from calibrant.storage.fingerprints import Fingerprint, fingerprint

LARGE_FILE = 16 << 20
NOTES = FOLDER / "remembered"
Value = TypeVar("Value")
_IN_THIS_PROCESS: dict[tuple[str, Fingerprint], Any] = {}


def remembered_digest(file: Path) -> str | None:
    return remembered("digest", fingerprint(file), lambda: content_digest(file))


def remembered_md5(file: Path) -> str:
    """As DVC records it."""
    return remembered("md5", fingerprint(file), lambda: dvc_file_digest(file))


def remembered(what: str, file: Fingerprint | None, compute: Callable[[], Value]) -> Value:
    """`what` stands for all that decides the value, beside the file. JSON must hold the value."""
    if file is None or file.size < LARGE_FILE:
        return compute()
    if (what, file) not in _IN_THIS_PROCESS:
        is_in_a_study = Path("dvc.yaml").is_file() and FOLDER.parent.is_dir()
        _IN_THIS_PROCESS[what, file] = _noted(what, file, compute) if is_in_a_study else compute()
    value: Value = _IN_THIS_PROCESS[what, file]
    return value


def _noted(what: str, file: Fingerprint, compute: Callable[[], Any]) -> Any:
    """A note only saves time, so a study in which none can be written does without."""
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
