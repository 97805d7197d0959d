"""Files that must not change while a stage reads them.

DVC hashes a stage's dependencies after the stage ends, so it would record the old result as that
of the changed files.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from calibrant.errors import CalibrantError


class Watch:
    """Files, or folders of them, from now on. It reads sizes and times, and no content."""

    def __init__(self, *paths: Path) -> None:
        self._paths = paths
        self._before = set(self._stamps())

    def require_unchanged(self, only: Collection[str] | None = None) -> None:
        changed = {file for file, *_ in self._before.symmetric_difference(self._stamps())}
        if changed := changed if only is None else changed.intersection(only):
            raise CalibrantError(
                f"{os.path.relpath(min(changed))} changed while this stage ran, so its result is "
                "not recorded. Run `dvc repro` again."
            )

    def _stamps(self) -> Iterator[tuple[str, int, int]]:
        for file in (each for path in self._paths for each in _files(path)):
            with suppress(OSError):
                status = Path(file).stat()
                yield file, status.st_size, status.st_mtime_ns


def _files(path: Path) -> Iterator[str]:
    """Without what Python and editors leave about."""
    if not path.is_dir():
        yield str(path)
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        yield from (f"{parent}/{name}" for name in names if name[0] != "." and name[-1] not in "~#")
