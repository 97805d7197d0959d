"""The state after an epoch, from which a run that was killed goes on.

Random state and the learning rate follow from the seed and the epoch, so they are not stored.
"""

import io
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from calibrant.errors import CalibrantError
from calibrant.runtime.devices import choose_threads
from calibrant.storage.whole import write_bytes

NAME, THREADS = "checkpoint.pt", "threads.txt"
MOST_SHARE_OF_TIME = 0.03


class Checkpoints:
    """`folder` must be of this run's settings, code, data and seed alone.

    `verify` raises if the code is no longer that of the folder.
    """

    def __init__(self, folder: Path, verify: Callable[[], None] = lambda: None) -> None:
        self.path = folder / NAME
        self._verify = verify
        self._due = 0.0

    def keep_threads(self) -> None:
        """Choose their number once for a run, since another number rounds differently."""
        file, earlier = self.path.with_name(THREADS), None
        with suppress(OSError, ValueError):
            earlier = int(file.read_text()) if self.path.is_file() else None
        if (count := choose_threads(earlier)) != earlier:
            write_bytes(file, str(count).encode())

    def load(self) -> dict[str, Any] | None:
        if not self.path.is_file():
            return None
        try:
            state: dict[str, Any] = torch.load(self.path, map_location="cpu", weights_only=True)
        except (RuntimeError, ValueError, EOFError, pickle.UnpicklingError, OSError):
            print(f"warning: {self.path} is damaged, so training starts again.", file=sys.stderr)
            return None
        return state

    def save_if_due(self, state: Callable[[], dict[str, Any]]) -> None:
        """After every epoch, unless epochs are so short that writing would slow the run."""
        if (started := time.monotonic()) < self._due:
            return
        if not self._due:
            self._verify()
        self._write(state())
        self._due = started + (time.monotonic() - started) / MOST_SHARE_OF_TIME

    def _write(self, state: dict[str, Any]) -> None:
        # Through memory, since torch's own writer hides the cause when a disk is full.
        torch.save(state, content := io.BytesIO())
        try:
            write_bytes(self.path, content.getbuffer())
        except OSError as error:
            kept = " The last good one is kept, and the run will resume." * self.path.exists()
            raise CalibrantError(
                f"a checkpoint of {content.tell() / 1e6:,.1f} MB cannot be written in "
                f"{self.path.parent}: {error.strerror}. Free some disk space, and run again.{kept}"
            ) from error
