"""How long a study's jobs will still take, judging by those that have ended or are under way."""

import time
from collections import defaultdict
from statistics import fmean

from calibrant.run.jobs import Job


def seconds_left(jobs: list[Job]) -> float | None:
    """None until some job has shown its pace."""
    now, running = time.monotonic(), [job for job in jobs if job.state == "started"]
    left = {job.title: job.seconds_left() for job in running}
    # Both are by whether the job trains. This runs at every refresh, for up to thousands of jobs.
    by_run: dict[tuple[bool, str], list[float]] = defaultdict(list)
    seconds, epochs = defaultdict[bool, float](float), defaultdict[bool, int](int)
    for job in jobs:
        own = left.get(job.title)
        # A job that ends without a note may only have found its model in scratch.
        is_telling = job.spared is not None or job.epochs == 1
        if job.state == "done" and is_telling:
            length = job.ended - job.started + (job.spared or 0)
        elif own is not None:
            length = now - job.started + own + (job.spared or 0)
        else:
            continue
        by_run[job.trains, job.run].append(length)
        seconds[job.trains] += length
        epochs[job.trains] += job.epochs
    means = {key: fmean(lengths) for key, lengths in by_run.items()}

    def expected(job: Job) -> float | None:
        """By the run's other seeds, or else by the epochs of the other runs."""
        if (job.trains, job.run) in means:
            return means[job.trains, job.run]
        if not epochs[job.trains]:
            return None if job.trains else 0.0
        return job.epochs * seconds[job.trains] / epochs[job.trains]

    remaining = []
    for job in jobs:
        if job.state in ("waiting", "started"):
            own, whole = left.get(job.title), expected(job)
            if whole is None:
                return None
            spent = now - job.started if job.state == "started" else 0.0
            remaining.append(max(0.0, whole - spent) if own is None else own)
    return max(sum(remaining) / max(len(running), 1), *remaining) if remaining else None
