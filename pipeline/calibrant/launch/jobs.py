"""Running jobs side by side. One that fails does not stop the others."""

import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

LOGS = Path("out/logs")
LAST_BYTES = 4096
NEARLY_FULL = 16 << 20


@dataclass
class Job:
    """One run at one seed: its training, unless that is up to date, and its predictions."""

    run: str
    seed: int
    trains: bool
    is_import: bool = False
    state: Literal["waiting", "started", "done", "failed"] = "waiting"
    place: str = ""
    cause: str = ""
    started: float = 0.0
    log_start: int = 0

    @property
    def title(self) -> str:
        return f"{self.run} seed {self.seed}"

    @property
    def arguments(self) -> list[str]:
        """Of `stages.work`."""
        step = "import" if self.is_import else "train" if self.trains else "predict"
        return [self.run, str(self.seed), step]

    @property
    def log(self) -> Path:
        return LOGS / self.run / f"seed-{self.seed}.log"

    def begin(self, place: str) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("a") as log:
            log.write(f"--- {time.strftime('%Y-%m-%d %H:%M:%S')}, {place}\n")
        self.state, self.place = "started", place
        self.started, self.log_start = time.monotonic(), self.log.stat().st_size

    def end(self, fault: str | None) -> None:
        """`fault` is what the launcher knows of a failure. The job's own message is preferred."""
        self.state = "failed" if fault else "done"
        # Indented lines go on with a message.
        own = re.findall(r"^error: (.*(?:\n  .*)*)", "\n".join(self.last_lines()), re.MULTILINE)
        self.cause = own[-1] if own and fault else fault or ""

    def last_lines(self) -> list[str]:
        """Of this attempt."""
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
        """False if there is no room for it now."""

    def wait(self) -> None:
        """Wait a moment, and end the jobs that have finished."""

    def stop(self) -> None:
        """End the jobs that this launcher started, and no others."""


class Display(Protocol):
    def show(self, jobs: list[Job]) -> None: ...


def run_jobs(jobs: list[Job], machine: Machine, display: Display) -> None:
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
    if status == -9:
        return "it was killed, as happens when a machine runs out of memory. Try fewer jobs."
    # The job's own message may not have fitted into its log.
    if status and shutil.disk_usage(job.log.parent).free < NEARLY_FULL:
        return "the disk is full. Free some space, and run again."
    last = job.last_lines()[-1:]
    return f"it ended with status {status}: {''.join(last):.300}" if status else None
