"""Removes the outputs of runs, seeds and OOD sets that a study no longer lists.

A stage that depends on a whole folder would otherwise record their leftovers, and look stale in
a colleague's clone. DVC's cache keeps what is removed.
"""

import shutil
from collections.abc import Collection
from pathlib import Path


def prune(folder: Path, keep: Collection[Path]) -> None:
    for entry in folder.iterdir():
        if entry in keep:
            continue
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
