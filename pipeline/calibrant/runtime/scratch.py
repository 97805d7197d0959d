"""Work in progress, kept outside DVC's outputs, which DVC deletes before a stage starts.

A folder is named by a digest of all that decides its result. So a checkpoint, or a result that
was made ahead of its stage, is only ever found by a stage that would make the same.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from calibrant.errors import CalibrantError
from calibrant.runtime.processes import starter

FOLDER = Path("out/scratch")
# While it exists, `calibrant upgrade` has changed the code and has yet to keep the models.
UNFINISHED_UPGRADE = Path("out/upgrade.json")
# Set by `calibrant run`, so that no work falls to a submitting host, or to a GPU not chosen.
RECORD_ONLY = "_CALIBRANT_RECORDS_ONLY"
# DVC writes this when it has recorded a stage. Until then an interrupt would lose the output, so a
# result stays in its folder, beside a file that says when it was delivered.
RECORD = Path("dvc.lock")
DELIVERED = "delivered"
_STARTER = starter()


class Scratch:
    def __init__(self, step: str, run: str, seed: int, identity: Any) -> None:
        key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:24]
        self._title = f"{run} seed {seed}"
        self._folder = FOLDER / step / run / f"seed-{seed}" / key
        self.result = self._folder / "result"

    def produce(
        self,
        make: Callable[[Path], None],
        deliver_to: Path | None = None,
        use: Callable[[Path], None] = lambda _: None,
    ) -> Path:
        """Have `make` fill a folder, unless that is done. Returns where the result now is.

        `use` gets the result while no other process can take it away.
        """
        with taking_turns(self._folder, f"another process that is working on {self._title}"):
            _forget_if_recorded(self._folder)
            (self._folder / DELIVERED).unlink(missing_ok=True)
            if not self.result.is_dir():
                self._make(make)
            use(self.result)
            # If DVC was killed, nothing would record the output, and the next DVC would delete it.
            if deliver_to is None or starter() != _STARTER:
                return self.result
            self._deliver(deliver_to)
            return deliver_to

    def _make(self, make: Callable[[Path], None]) -> None:
        if RECORD_ONLY in os.environ:
            raise CalibrantError("the study changed while its jobs ran. Run the command again.")
        for left_by_a_kill in self._folder.glob("result.*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        partial = self._folder / f"result.{os.getpid()}"
        partial.mkdir(parents=True)
        try:
            make(partial)
            partial.rename(self.result)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        # The checkpoint is of no more use.
        for file in self._folder.iterdir():
            if file.is_file():
                file.unlink()

    def _deliver(self, target: Path) -> None:
        shutil.rmtree(target, ignore_errors=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copytree(self.result, target, copy_function=_link_or_copy)
        forget_recorded()
        (self._folder / DELIVERED).touch()
        for earlier in {*filter(Path.is_dir, self._folder.parent.iterdir())} - {self._folder}:
            with suppress(Timeout), _lock(earlier).acquire(timeout=0):
                shutil.rmtree(earlier, ignore_errors=True)


def forget_recorded() -> None:
    """Delete the results that DVC now has."""
    for mark in list(FOLDER.glob(f"*/*/*/*/{DELIVERED}")):
        with suppress(Timeout), _lock(mark.parent).acquire(timeout=0):
            _forget_if_recorded(mark.parent)


def _forget_if_recorded(folder: Path) -> None:
    with suppress(FileNotFoundError):
        if RECORD.stat().st_mtime_ns >= (folder / DELIVERED).stat().st_mtime_ns:
            # The result goes at one stroke, so that a kill cannot leave half of it.
            (folder / "result").rename(folder / "result.recorded")
            shutil.rmtree(folder, ignore_errors=True)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


@contextmanager
def taking_turns(folder: Path, other: str) -> Iterator[None]:
    """Hold the lock beside `folder`. If `other` has it, say so and wait."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = _lock(folder)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print(f"Waiting for {other}.", flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"))
