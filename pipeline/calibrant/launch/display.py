"""The jobs' progress: a live table on a terminal, plain lines in a log."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.live import Live
from rich.table import Table
from rich.text import Text

from calibrant.launch.jobs import Display, Job

SECONDS_BETWEEN_LINES = 30
SECONDS_BETWEEN_FRAMES = 0.5


class _Lines:
    def __init__(self, reports_progress: bool = True) -> None:
        self._states: dict[str, str] = {}
        self._told: set[tuple[str, str]] = set()
        self._due = time.monotonic() + SECONDS_BETWEEN_LINES
        self._reports_progress = reports_progress

    def show(self, jobs: list[Job]) -> None:
        ended = sum(job.state in ("done", "failed") for job in jobs)
        for job in jobs:
            before = self._states.get(job.title, "waiting")
            if "started" in (before, job.state):
                for line in job.last_lines():
                    if job.place.startswith("GPU") and " (cpu, " in line:
                        line = "warning: PyTorch cannot use the GPU, and trains on the CPU."
                    told = line.startswith(("Resuming", "warning: "))
                    # A warning that many jobs give is shown once.
                    key = "" if line.startswith("warning: ") else job.title, line
                    if told and key not in self._told:
                        self._told.add(key)
                        print(f"{job.title}: {line}", flush=True)
            if job.state != before and (job.state != "started" or self._reports_progress):
                detail = f"on {job.place}" if job.state == "started" else f"after {_elapsed(job)}"
                print(f"[{ended}/{len(jobs)}] {job.title} {job.state} {detail}", flush=True)
            self._states[job.title] = job.state
        if self._reports_progress and time.monotonic() > self._due:
            self._due = time.monotonic() + SECONDS_BETWEEN_LINES
            for job in jobs:
                if job.state == "started":
                    print(f"  {job.title} on {job.place}: {_status(job)}", flush=True)


class _Table:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._lines = _Lines(reports_progress=False)
        self._due = 0.0

    def show(self, jobs: list[Job]) -> None:
        self._lines.show(jobs)
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + SECONDS_BETWEEN_FRAMES
        counts = Counter(job.state for job in jobs)
        title = ", ".join(f"{counts[each]} {each}" for each in ("done", "failed", "waiting"))
        table = Table(
            "Run", "On", "Time", "Progress", box=None, caption=title, caption_justify="left"
        )
        for job in jobs:
            if job.state == "started":
                table.add_row(*map(Text, (job.title, job.place, _elapsed(job), _status(job))))
        self._live.update(table, refresh=True)


@contextmanager
def open_display() -> Iterator[Display]:
    if sys.stdout.isatty():
        with Live(auto_refresh=False, transient=True) as live:
            yield _Table(live)
    else:
        yield _Lines()


def _elapsed(job: Job) -> str:
    return str(timedelta(seconds=round(time.monotonic() - job.started)))


def _status(job: Job) -> str:
    line = "".join(job.last_lines()[-1:]) or "starting"
    return line.partition("): ")[2] if line.startswith(job.title) else line
