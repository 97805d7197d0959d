"""Runs the jobs of `calibrant run` side by side, on this machine or on a cluster.

A job that fails does not stop the others. Each writes a log, from which the launcher takes its
progress, its warnings and the cause of a failure.
"""

import re
import shutil
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from calibrant.errors import ERROR

LOGS = Path("out/logs")
LAST_BYTES = 4096  # of a log, which are all that the launcher reads
NEARLY_FULL = 16 << 20  # free bytes
# An error in a log. Indented lines continue it.
ERROR_MESSAGE = re.compile(rf"^{ERROR}(.*(?:\n  .*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Capacity:
    """How a machine would run jobs, for a forecast. `environment` is what each job gets."""

    jobs: int  # that really advance at the same time
    processes: int
    environment: dict[str, str]
    sharing: int = 1  # the processes that share one device's memory


@dataclass
class Job:
    """One run at one seed: its training, unless that is up to date, and its predictions."""

    run: str
    seed: int
    trains: bool
    is_import: bool = False
    needs_torch: bool = True  # if not, it has no use for a GPU either
    epochs: int = 1
    state: Literal["waiting", "started", "done", "failed"] = "waiting"
    shown_as: str = "waiting"  # the state that the display last saw
    place: str = ""
    cause: str = ""
    started: float = 0.0
    ended: float = 0.0
    spared: float | None = None  # seconds, by resuming. None until it has trained for a while
    log_start: int = 0

    @property
    def title(self) -> str:
        return f"{self.run} seed {self.seed}"

    @property
    def arguments(self) -> list[str]:
        """The command line of `stages.work` that does this job."""
        if self.is_import:
            return [self.run, str(self.seed), "import"]
        return [self.run, str(self.seed), "train" if self.trains else "predict"]

    @property
    def log(self) -> Path:
        return LOGS / self.run / f"seed-{self.seed}.log"

    @property
    def time_left_file(self) -> Path:
        """Where the job notes the seconds that its training still needs."""
        return self.log.with_suffix(".left")

    def seconds_left(self) -> float | None:
        """By the job's last note, if it has made one. That also sets `spared`."""
        with suppress(OSError, ValueError):
            left, self.spared = map(float, self.time_left_file.read_text().split())
            return left
        return None

    def begin(self, place: str) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.time_left_file.unlink(missing_ok=True)
        with self.log.open("a") as log:
            log.write(f"--- {time.strftime('%Y-%m-%d %H:%M:%S')}, {place}\n")
        self.state, self.place = "started", place
        self.started, self.log_start = time.monotonic(), self.log.stat().st_size

    def end(self, fault: str | None) -> None:
        """Marks the job as done, or as failed if the launcher has seen a `fault`."""
        self.ended = time.monotonic()
        self.seconds_left()
        self.time_left_file.unlink(missing_ok=True)
        if not fault:
            self.state, self.cause = "done", ""
            return
        # The job's own error says more than its exit status.
        errors = ERROR_MESSAGE.findall("\n".join(self.last_lines()))
        self.state, self.cause = "failed", errors[-1] if errors else fault

    def last_line(self) -> str:
        lines = self.last_lines()
        return lines[-1] if lines else ""

    def last_lines(self) -> list[str]:
        """The end of the log, without what earlier attempts at this job wrote."""
        try:
            with self.log.open("rb") as log:
                log.seek(max(self.log_start, self.log.stat().st_size - LAST_BYTES))
                lines = log.read().decode(errors="replace").splitlines()
        except OSError:
            return []
        return [line for line in lines if line.strip()]


class Machine(Protocol):
    """Where jobs run."""

    def start(self, job: Job) -> bool:
        """Starts the job and returns True, or returns False if there is no room for it now."""

    def wait(self) -> None:
        """Wait a moment, and end the jobs that have finished."""

    def stop(self) -> None:
        """End the jobs that this launcher started, and no others."""


class Display(Protocol):
    def show(self, jobs: list[Job]) -> None: ...


def run_jobs(jobs: list[Job], machine: Machine, display: Display) -> None:
    """Starts the jobs in order as the machine has room, until all have ended."""
    try:
        while any(job.state in ("waiting", "started") for job in jobs):
            for job in jobs:
                if job.state == "waiting" and not machine.start(job):
                    break
            display.show(jobs)
            machine.wait()
        display.show(jobs)
    finally:
        machine.stop()


def exit_fault(job: Job, status: int) -> str | None:
    """The likely cause of a job's exit status, or None for success."""
    if status == 0:
        return None
    if status == -signal.SIGKILL:
        return "it was killed, as happens when a machine runs out of memory. Try fewer jobs."
    # The job's own message may not have fitted into its log.
    if shutil.disk_usage(job.log.parent).free < NEARLY_FULL:
        return "the disk is full. Free some space, and run again."
    return f"it ended with status {status}: {job.last_line():.300}"
