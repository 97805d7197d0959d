"""Shows how far training or embedding has come, and how long the rest will take.

A terminal gets a bar. A log gets a plain line every few seconds, and `calibrant run` shows the
last line of each job's log as that job's status.
"""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from calibrant.io.storage.atomic import write_bytes
from calibrant.io.storage.model_record import EpochRecord

SECONDS_BETWEEN_LINES = 5
SECONDS_BETWEEN_NOTES = 2


@dataclass(frozen=True)
class Watchers:
    """Who else follows a model's training. `on_epoch` gets all the epochs so far."""

    on_epoch: Callable[[list[EpochRecord]], None] = lambda _: None
    left_file: Path | None = None


UNWATCHED = Watchers()


class Progress:
    """The interface of a display. This base class shows nothing."""

    def move_to(self, done: int) -> None:
        """Note how many units of the work are done. It is cheap enough to call at every step."""

    def report(self, status: str, brief: str | None = None) -> None:
        """Show a status. A bar has less room than a line, and takes `brief` if it is given."""


@contextmanager
def show_progress(
    title: str, total: int, done: int = 0, left_file: Path | None = None
) -> Iterator[Progress]:
    """A display for `total` units of work, of which an earlier process has `done` some.

    Without a terminal, it also notes the time that is left in `left_file`, for `calibrant run`.
    """
    if sys.stdout.isatty():
        bar = _Bar(title, total, done)
        with bar.display:
            yield bar
    else:
        yield _Lines(title, total, done, left_file)


class _Lines(Progress):
    """Prints the first report, the last, and one in between every few seconds."""

    def __init__(self, title: str, total: int, done: int, left_file: Path | None = None) -> None:
        self._title = title
        self._left_file = left_file
        self._total = total
        self._done = self._done_at_start = done
        self._started = time.monotonic()
        self._printed = -math.inf
        self._note_due = self._started + SECONDS_BETWEEN_NOTES

    def move_to(self, done: int) -> None:
        self._done, now = done, time.monotonic()
        if self._left_file and now >= self._note_due and done > self._done_at_start:
            self._note_due = now + SECONDS_BETWEEN_NOTES
            pace = (now - self._started) / (done - self._done_at_start)
            # The seconds that are left, and those that an earlier process has spared this one.
            note = f"{pace * (self._total - done)} {pace * self._done_at_start}"
            with suppress(OSError):
                write_bytes(self._left_file, note.encode())

    def report(self, status: str, brief: str | None = None) -> None:
        now = time.monotonic()
        if self._done < self._total and now - self._printed < SECONDS_BETWEEN_LINES:
            return
        self._printed = now
        line = f"{self._title}: {status}"
        if self._done > self._done_at_start:
            pace = (now - self._started) / (self._done - self._done_at_start)
            left = timedelta(seconds=round(pace * (self._total - self._done)))
            line += f", {left} left"
        print(line, flush=True)


class _Bar(Progress):
    def __init__(self, title: str, total: int, done: int) -> None:
        # Imported here, so that a stage that writes to a log does not wait for it.
        import rich.progress

        self.display = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(bar_width=None),
            rich.progress.TextColumn("{task.fields[status]}"),
            rich.progress.TimeRemainingColumn(),
            rich.progress.TextColumn("left"),
            refresh_per_second=4,
        )
        self._task = self.display.add_task(title, total=total, completed=done, status="")

    def move_to(self, done: int) -> None:
        self.display.update(self._task, completed=done)

    def report(self, status: str, brief: str | None = None) -> None:
        self.display.update(self._task, status=f"{brief or status},")
