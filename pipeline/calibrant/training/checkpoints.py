"""Saves the state of training after an epoch, so that a run that was killed can go on from there.

Random state and the learning rate follow from the seed and the epoch, so they are not stored.
"""

import io
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from calibrant.errors import CalibrantError, warn
from calibrant.io.storage.atomic import write_bytes
from calibrant.machine.devices import choose_threads
from calibrant.messages import wording

NAME = "checkpoint.pt"
THREADS = "threads.txt"
MOST_SHARE_OF_TIME = 0.03  # that a run spends on writing checkpoints


class Checkpoints:
    """The latest checkpoint of one run, in a folder that no other settings, code or seed share.

    `verify` is called before the first write. It raises if the code was edited in the meantime.
    """

    def __init__(self, folder: Path, verify: Callable[[], None] = lambda: None) -> None:
        self.path = folder / NAME
        self._verify = verify
        self._due = 0.0

    def keep_threads(self) -> None:
        """Use as many threads as before the run was killed: another number rounds differently."""
        file = self.path.with_name(THREADS)
        earlier = None
        if self.path.is_file():
            with suppress(OSError, ValueError):
                earlier = int(file.read_text())
        count = choose_threads(earlier)
        if count != earlier:
            write_bytes(file, str(count).encode())

    def load(self) -> dict[str, Any] | None:
        if not self.path.is_file():
            return None
        try:
            state: dict[str, Any] = torch.load(self.path, map_location="cpu", weights_only=True)
        except (RuntimeError, ValueError, EOFError, pickle.UnpicklingError, OSError):
            warn(f"{self.path} is damaged, so training starts again.")
            return None
        return state

    def save_if_due(self, state: Callable[[], dict[str, Any]]) -> None:
        """Save `state()`, unless the last save was so recent that another would slow the run."""
        started = time.monotonic()
        if started < self._due:
            return
        if not self._due:
            self._verify()
        self._write(state())
        self._due = started + (time.monotonic() - started) / MOST_SHARE_OF_TIME

    def _write(self, state: dict[str, Any]) -> None:
        # Through memory, since torch's own writer hides the cause when a disk is full.
        content = io.BytesIO()
        torch.save(state, content)
        try:
            write_bytes(self.path, content.getbuffer())
        except OSError as error:
            message = wording(
                f"a checkpoint of {content.tell() / 1e6:,.1f} MB cannot be written in "
                f"{self.path.parent}: {error.strerror}. Free some disk space, and run again."
            )
            if self.path.exists():
                message += wording(" The last good one is kept, and the run will resume.")
            raise CalibrantError(message) from error
