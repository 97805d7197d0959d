"""How many samples are embedded: a bar on a terminal, a line every few seconds in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

SECONDS_BETWEEN_LINES = 10


@contextmanager
def counting(title: str, total: int, first: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes the number done. `first` were done before."""
    if first:
        print(f"Resuming: {first:,} of {total:,} samples are embedded.", flush=True)
    if sys.stdout.isatty():
        # Not above: a log needs none of it, and every stage would pay for the import.
        from rich.progress import MofNCompleteColumn, Progress

        with Progress(*Progress.get_default_columns(), MofNCompleteColumn()) as bar:
            task = bar.add_task(title, total=total, completed=first)
            yield lambda done: bar.update(task, completed=done)
            bar.update(task, completed=total)
        return
    started = printed = time.monotonic()

    def show(done: int) -> None:
        nonlocal printed
        if (now := time.monotonic()) - printed >= SECONDS_BETWEEN_LINES:
            left = timedelta(seconds=round((now - started) * (total - done) / (done - first)))
            print(f"{title}: {done:,} of {total:,}, {left} left", flush=True)
            printed = now

    print(f"{title}: {first:,} of {total:,}", flush=True)
    yield show
