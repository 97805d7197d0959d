"""Work in progress, kept outside DVC's outputs, which DVC deletes before a stage starts.

A folder is named by a digest of all that decides its result. So a checkpoint, or a result that
was made ahead of its stage, is only ever found by a stage that would make the same. The stage then
delivers the result into its output, and the folder is deleted once dvc.lock records that output.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import Timeout

from calibrant.errors import CalibrantError
from calibrant.io.storage.atomic import atomically, copy, remove, write_bytes
from calibrant.io.storage.digests import dvc_digest, dvc_listing, stamp
from calibrant.io.storage.locks import SCRATCH, lock_of, taking_turns
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.machine.processes import starter

# While it exists, `calibrant upgrade` has changed the code and has yet to keep the models.
UNFINISHED_UPGRADE = Path("out/upgrade.json")
# `calibrant run` sets this variable once its jobs are done. A stage then only delivers, so that no
# training falls to a submitting host, or to a GPU that was not chosen.
RECORD_ONLY = "_CALIBRANT_RECORDS_ONLY"
# Until DVC has recorded an output here, an interrupt or a full disk would lose it. So a result
# stays in its folder, beside a file with the digest that DVC will record.
RECORD = Path("dvc.lock")
DELIVERED = "delivered"
LAST_CLEANED = SCRATCH / "last-cleaned"
_STARTER = starter()


class Scratch:
    """The folder for one step of one model. `identity` is all that decides the result."""

    def __init__(self, step: str, run: str, seed: int, identity: Any) -> None:
        key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:24]
        self._title = f"{run} seed {seed}"
        self._folder = SCRATCH / step / run / f"seed-{seed}" / key
        self.result = self._folder / "result"
        self.mark: Path | None = None  # the file that awaits DVC's record, once it is delivered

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
            if _is_recorded(self._folder / DELIVERED):
                _forget(self._folder)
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
        for left_by_a_kill in self._folder.glob("*.partial"):
            remove(left_by_a_kill)
        with atomically(self.result) as partial:
            partial.mkdir()
            make(partial)
        # The checkpoint is of no more use.
        for file in self._folder.iterdir():
            if file.is_file():
                file.unlink()

    def _deliver(self, target: Path) -> None:
        shutil.rmtree(target, ignore_errors=True)
        with atomically(target) as partial:
            partial.mkdir()
            _link(self.result, partial)
        forget_recorded()
        self.mark = self._folder / DELIVERED
        # Work for this model under other settings is of no more use, unless a process is at it.
        for earlier in list(self._folder.parent.iterdir()):
            if earlier.is_dir() and earlier != self._folder:
                with suppress(Timeout), lock_of(earlier).acquire(timeout=0):
                    shutil.rmtree(earlier, ignore_errors=True)


def training_scratch(plan: TrainingPlan, seed: int, data: list[object]) -> Scratch:
    """Where a model trains. `data` has the digests of the training and validation sets."""
    return Scratch("train", plan.run, seed, [plan.to_json(), *data])


def await_record(output: Path, scratches: list[Scratch]) -> None:
    """Have the results that were delivered into a stage's `output` deleted once DVC has it."""
    marks = [each.mark for each in scratches if each.mark]
    if marks:
        digest = dvc_digest(dvc_listing(output))
        for mark in marks:
            write_bytes(mark, digest.encode())


def forget_recorded() -> None:
    """Delete the results that DVC now has."""
    if not SCRATCH.is_dir() or _time(LAST_CLEANED) > _time(RECORD):
        return
    LAST_CLEANED.touch()
    for mark in list(filter(_is_recorded, SCRATCH.glob(f"*/*/*/*/{DELIVERED}"))):
        with suppress(Timeout), lock_of(mark.parent).acquire(timeout=0):
            if mark.exists():
                _forget(mark.parent)


def _is_recorded(mark: Path) -> bool:
    """Whether dvc.lock was written after the mark, and has the digest that the mark holds."""
    with suppress(FileNotFoundError):
        digest = mark.read_bytes()
        return bool(digest) and _time(RECORD) >= _time(mark) and digest in RECORD.read_bytes()
    return False


def _time(file: Path) -> int:
    _, nanoseconds = stamp(file) or (0, 0)
    return nanoseconds


def _forget(folder: Path) -> None:
    with suppress(FileNotFoundError):
        # The result goes at one stroke, so that a kill cannot leave half of it.
        (folder / "result").rename(folder / "recorded.partial")
    shutil.rmtree(folder, ignore_errors=True)


def _link(source: Path, folder: Path) -> None:
    """Fill the folder with hard links to the source's files, or with copies where none can be."""
    for each in source.iterdir():
        if each.is_dir():
            (folder / each.name).mkdir()
            _link(each, folder / each.name)
            continue
        try:
            os.link(each, folder / each.name)
        except OSError:
            copy(each, folder / each.name)
