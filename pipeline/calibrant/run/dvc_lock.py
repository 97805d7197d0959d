"""Guarding dvc.lock, which DVC rewrites in place, so that a full disk can leave it cut short.

A copy is kept before DVC runs. What DVC recorded after that copy comes back from its run cache.
"""

import subprocess
from pathlib import Path
from typing import Any

import yaml
from dvc.schema import COMPILED_LOCKFILE_SCHEMA
from voluptuous import Invalid

from calibrant.errors import CalibrantError, warn
from calibrant.io.storage.atomic import write_bytes
from calibrant.io.storage.locks import SCRATCH

LOCK = "dvc.lock"
BACKUP = SCRATCH / "dvc.lock.backup"
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def locked_stages(text: bytes) -> dict[str, Any] | None:
    """The stages that a lock file's text records, or None if DVC would refuse the text."""
    try:
        content = yaml.load(text, LOADER)
        COMPILED_LOCKFILE_SCHEMA(content)
    except (yaml.YAMLError, Invalid):
        return None
    return dict(content.get("stages", {}))


def is_lock_damaged(root: Path) -> bool:
    return (root / LOCK).is_file() and locked_stages((root / LOCK).read_bytes()) is None


def back_up_lock_file(root: Path) -> None:
    text = _read(root / LOCK)
    if text != _read(root / BACKUP) and locked_stages(text):
        write_bytes(root / BACKUP, text)


def replace_lock_file(root: Path) -> None:
    """Put the copy in place of a damaged dvc.lock, or else the committed one, or else none."""
    if b"\n<<<<<<< " in b"\n" + _read(root / LOCK):
        raise CalibrantError(
            "dvc.lock holds a merge conflict. Take one side with `git checkout --ours dvc.lock`, "
            "and run again. The other side's models come back from DVC's run cache."
        )
    committed = subprocess.run(["git", "show", f"HEAD:./{LOCK}"], cwd=root, capture_output=True)
    sound = [text for text in (_read(root / BACKUP), committed.stdout) if locked_stages(text)]
    if sound:
        write_bytes(root / LOCK, sound[0])
    else:
        (root / LOCK).unlink()
    warn("dvc.lock was damaged, as by a full disk. It is made again with DVC's run cache.")


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
