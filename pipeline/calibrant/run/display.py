"""Shows the progress of `calibrant run`, and repeats the warnings and notes of its logs.

A terminal gets one live display, with DVC's present step or the running jobs. Anything else, such
as a batch job's log, gets a line for each step and job, and the jobs' progress now and then.
"""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.live import Live
from rich.table import Table
from rich.text import Text

from calibrant.errors import NOTE, WARNING
from calibrant.messages import duration
from calibrant.run.jobs import Job
from calibrant.run.time_left import seconds_left

SECONDS_BETWEEN_LINES = 30


class Progress:
    def __init__(self, live: Live | None) -> None:
        self.said: set[str] = set()  # the warnings and notes so far
        self._live = live
        self._steps: set[str] = set()
        self._lines_due = time.monotonic() + SECONDS_BETWEEN_LINES

    def show_step(self, step: str, detail: str = "") -> None:
        if self._live:
            line = Text.assemble(f"{step}  ", (detail, "dim"), no_wrap=True, overflow="ellipsis")
            self._live.update(line, refresh=True)
        elif step not in self._steps:
            self._steps.add(step)
            print(f"{step}.", flush=True)

    def say_once(self, message: str) -> None:
        if message not in self.said:
            self.said.add(message)
            print(message, flush=True)

    def show(self, jobs: list[Job]) -> None:
        ended = sum(job.state in ("done", "failed") for job in jobs)
        for job in jobs:
            before, job.shown_as = job.shown_as, job.state
            if "started" in (before, job.state):
                self._repeat_messages(job)
            if job.state == before:
                continue
            change = f"[{ended}/{len(jobs)}] {job.title} {job.state}"
            if not job.trains:
                change += " (predicting only)"
            if job.state == "started" and not self._live:
                print(f"{change} on {job.place}", flush=True)
            elif job.state == "failed" or not self._live:
                print(f"{change} after {_elapsed(job)}", flush=True)

        if self._live:
            self._live.update(_table(jobs), refresh=True)
        elif time.monotonic() > self._lines_due:
            self._lines_due = time.monotonic() + SECONDS_BETWEEN_LINES
            for job in jobs:
                if job.state == "started":
                    print(f"  {job.title} on {job.place}: {_status(job)}", flush=True)
            if left := _time_left(jobs):
                print(f"  The study has {left}.", flush=True)

    def _repeat_messages(self, job: Job) -> None:
        """Prints a warning once however many jobs give it, and a note once for each job."""
        for line in job.last_lines():
            message = f"{job.title}: {line}"
            key = line if line.startswith(WARNING) else message
            if line.startswith((WARNING, NOTE)) and key not in self.said:
                self.said.add(key)
                print(message, flush=True)


@contextmanager
def open_display() -> Iterator[Progress]:
    if sys.stdout.isatty():
        with Live(auto_refresh=False, transient=True) as live:
            yield Progress(live)
    else:
        yield Progress(None)


def _table(jobs: list[Job]) -> Table:
    counts = Counter(job.state for job in jobs)
    caption = f"{counts['done']} of {len(jobs)} done"
    if counts["failed"]:
        caption += f", {counts['failed']} failed"
    if left := _time_left(jobs):
        caption += f", {left}"
    table = Table(
        "Run", "On", "Time", "Progress", box=None, caption=caption, caption_justify="left"
    )
    for job in jobs:
        if job.state == "started":
            # As Text, or rich would read square brackets as markup.
            table.add_row(*map(Text, (job.title, job.place, _elapsed(job), _status(job))))
    return table


def _time_left(jobs: list[Job]) -> str | None:
    seconds = seconds_left(jobs)
    return None if seconds is None else f"about {duration(seconds)} left"


def _elapsed(job: Job) -> str:
    return str(timedelta(seconds=round(time.monotonic() - job.started)))


def _status(job: Job) -> str:
    return job.last_line().removeprefix(job.title).strip() or "starting"
