"""How many cores to compute on. Threads beyond the free cores slow a run severalfold."""

import math
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

THREADS = "OMP_NUM_THREADS"
CHOSEN = "_CALIBRANT_CHOSE_THREADS"  # set beside THREADS where that is not the user's
GROUPS, OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
LEAST_SECONDS, MOST_SECONDS = 0.1, 10  # of watching the others' load


def usable_cores() -> int:
    """Those that the affinity and the control group's quota allow."""
    return max(1, math.floor(min([len(_allowed()), *_quotas()]) + 0.5))


class Load:
    """Other processes' use of our cores, since this was made."""

    def __init__(self) -> None:
        self._first = self._reading()

    def free_cores(self) -> int:
        if time.monotonic() - self._first[0] > MOST_SECONDS:
            self._first = self._reading()
        time.sleep(max(0, self._first[0] + LEAST_SECONDS - time.monotonic()))
        seconds, others = (b - a for a, b in zip(self._first, self._reading(), strict=True))
        return max(1, min(usable_cores(), len(_allowed()) - round(max(0, others) / seconds)))

    @staticmethod
    def _reading() -> tuple[float, float]:
        allowed, times = _allowed(), psutil.cpu_times(percpu=True)
        ours = (each for at, each in enumerate(times) if at in allowed)
        busy = sum(each.user + each.nice + each.system for each in ours)
        return time.monotonic(), busy - time.process_time()


def shared_threads(among: int) -> dict[str, str]:
    """The environment of so many processes that start together. The user's own count stands."""
    if os.environ.get(THREADS):
        return {}
    return {THREADS: str(max(1, Load().free_cores() // among)), CHOSEN: "1"}


def _allowed() -> set[int]:
    return os.sched_getaffinity(0) if sys.platform == "linux" else {*range(os.cpu_count() or 1)}


def _quotas() -> list[float]:
    """In cores, of this process's control group and those above it, in either version's files."""
    found = []
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.is_file() else ():
        _, controllers, name = line.split(":", 2)
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        own = Path(name.lstrip("/"))
        for group in (own, *own.parents):
            # Without a limit, the quota is `max` or −1.
            with suppress(OSError, ValueError):
                words = " ".join((GROUPS / controllers / group / f).read_text() for f in files)
                quota, period = map(int, words.split())
                found += [quota / period] * (quota > 0)
    return found


# Made on import, so that the seconds of importing torch serve for watching.
SINCE_THE_START = Load()
