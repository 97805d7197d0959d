"""A run's progress: a bar with the time left on a terminal, plain lines in a log."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

SECONDS_BETWEEN_LINES = 5


class Progress:
    """Shows nothing."""

    def advance(self) -> None:
        """One step is done."""

    def end_epoch(self, epoch: int, train: dict[str, float], validation: dict[str, float]) -> None:
        """One epoch is done, with these statistics."""


class _Lines(Progress):
    """The first epoch, the last, and one in between every few seconds."""

    def __init__(self, title: str, epochs: int, done: int) -> None:
        self._done = done
        self._title = title
        self._epochs = epochs
        self._started = time.monotonic()
        self._printed = -math.inf

    def end_epoch(self, epoch: int, train: dict[str, float], validation: dict[str, float]) -> None:
        now = time.monotonic()
        if epoch < self._epochs and now - self._printed < SECONDS_BETWEEN_LINES:
            return
        self._printed = now
        pace = (now - self._started) / (epoch - self._done)
        left = timedelta(seconds=round(pace * (self._epochs - epoch)))
        print(
            f"{self._title}: epoch {epoch}/{self._epochs}, loss {train['loss']:.3f}, validation "
            f"NLL {validation['nll']:.3f} and accuracy {validation['accuracy']:.3f}, {left} left",
            flush=True,
        )


class _Bar(Progress):
    def __init__(self, title: str, epochs: int, steps: int, done: int) -> None:
        # Not above: a log needs none of it, and every stage would pay for the import.
        import rich.progress

        self._epochs = epochs
        self.display = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(bar_width=None),
            rich.progress.TextColumn("{task.fields[status]}"),
            rich.progress.TimeRemainingColumn(),
            rich.progress.TextColumn("left"),
            refresh_per_second=4,
        )
        self._task = self.display.add_task(
            title, total=epochs * steps, completed=done * steps, status=f"epoch {done}/{epochs}"
        )

    def advance(self) -> None:
        self.display.advance(self._task)

    def end_epoch(self, epoch: int, train: dict[str, float], validation: dict[str, float]) -> None:
        status = f"epoch {epoch}/{self._epochs}, accuracy {validation['accuracy']:.3f},"
        self.display.update(self._task, status=status)


@contextmanager
def show_progress(
    title: str, epochs: int, steps_an_epoch: int, done: int = 0
) -> Iterator[Progress]:
    if sys.stdout.isatty():
        bar = _Bar(title, epochs, steps_an_epoch, done)
        with bar.display:
            yield bar
    else:
        yield _Lines(title, epochs, done)
