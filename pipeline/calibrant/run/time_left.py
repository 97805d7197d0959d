"""How long a study's jobs will still take, judging by those that have ended or are under way."""

import time
from statistics import fmean

from calibrant.run.jobs import Job


def seconds_left(jobs: list[Job]) -> float | None:
    """None until some job has shown its pace."""
    now, running = time.monotonic(), [job for job in jobs if job.state == "started"]
    left = {job.title: job.seconds_left() for job in running}
    lengths: list[tuple[Job, float]] = []
    for job in jobs:
        own = left.get(job.title)
        # A job that ends without a note may only have found its model in scratch.
        is_telling = job.spared is not None or job.epochs == 1
        if job.state == "done" and is_telling:
            lengths.append((job, job.ended - job.started + (job.spared or 0)))
        elif own is not None:
            lengths.append((job, now - job.started + own + (job.spared or 0)))

    def expected(job: Job) -> float | None:
        """By the run's other seeds, or else by the epochs of the other runs."""
        alike = [(other, length) for other, length in lengths if other.trains == job.trains]
        if same := [length for other, length in alike if other.run == job.run]:
            return fmean(same)
        if not alike:
            return None if job.trains else 0.0
        return job.epochs * sum(n for _, n in alike) / sum(other.epochs for other, _ in alike)

    remaining = []
    for job in jobs:
        if job.state in ("waiting", "started"):
            own, whole = left.get(job.title), expected(job)
            if whole is None:
                return None
            spent = now - job.started if job.state == "started" else 0.0
            remaining.append(max(0.0, whole - spent) if own is None else own)
    return max(sum(remaining) / max(len(running), 1), *remaining) if remaining else None
