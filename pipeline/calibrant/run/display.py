"""Shows the progress of the jobs of `calibrant run`.

It prints a line when a job ends, and repeats the warnings and notes of the jobs' logs. A terminal
also gets a live table of the running jobs. A log gets their progress as lines, now and then.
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
from calibrant.run.jobs import Display, Job

SECONDS_BETWEEN_LINES = 30


class _Progress:
    def __init__(self, live: Live | None) -> None:
        self._live = live
        self._states: dict[str, str] = {}
        self._repeated: set[str] = set()
        self._lines_due = time.monotonic() + SECONDS_BETWEEN_LINES

    def show(self, jobs: list[Job]) -> None:
        ended = sum(job.state in ("done", "failed") for job in jobs)
        for job in jobs:
            before = self._states.get(job.title, "waiting")
            self._states[job.title] = job.state
            if "started" in (before, job.state):
                self._repeat_messages(job)
            if job.state == before:
                continue
            change = f"[{ended}/{len(jobs)}] {job.title} {job.state}"
            if job.state != "started":
                print(f"{change} after {_elapsed(job)}", flush=True)
            elif not self._live:
                print(f"{change} on {job.place}", flush=True)

        if self._live:
            self._live.update(_table(jobs), refresh=True)
        elif time.monotonic() > self._lines_due:
            self._lines_due = time.monotonic() + SECONDS_BETWEEN_LINES
            for job in jobs:
                if job.state == "started":
                    print(f"  {job.title} on {job.place}: {_status(job)}", flush=True)

    def _repeat_messages(self, job: Job) -> None:
        """Prints a warning once however many jobs give it, and a note once for each job."""
        for line in job.last_lines():
            message = f"{job.title}: {line}"
            key = line if line.startswith(WARNING) else message
            if line.startswith((WARNING, NOTE)) and key not in self._repeated:
                self._repeated.add(key)
                print(message, flush=True)


@contextmanager
def open_display() -> Iterator[Display]:
    if sys.stdout.isatty():
        with Live(auto_refresh=False, transient=True) as live:
            yield _Progress(live)
    else:
        yield _Progress(None)


def _table(jobs: list[Job]) -> Table:
    counts = Counter(job.state for job in jobs)
    caption = f"{counts['done']} done, {counts['failed']} failed, {counts['waiting']} waiting"
    table = Table(
        "Run", "On", "Time", "Progress", box=None, caption=caption, caption_justify="left"
    )
    for job in jobs:
        if job.state == "started":
            # As Text, or rich would read square brackets as markup.
            table.add_row(*map(Text, (job.title, job.place, _elapsed(job), _status(job))))
    return table


def _elapsed(job: Job) -> str:
    return str(timedelta(seconds=round(time.monotonic() - job.started)))


def _status(job: Job) -> str:
    return job.last_line().removeprefix(job.title).strip() or "starting"
