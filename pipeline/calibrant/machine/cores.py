"""Counts the cores that this process may use, and those that other processes leave free.

PyTorch starts a thread for every core, and threads beyond the free cores slow a run severalfold.
"""

import math
import os
import platform
import re
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

THREADS = "OMP_NUM_THREADS"
CHOSEN = "_CALIBRANT_CHOSE_THREADS"  # marks a THREADS that Calibrant set, and not the user
GROUPS, OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
LEAST_SECONDS, MOST_SECONDS = 0.1, 10  # of watching the others' load


def usable_cores() -> int:
    """The number of cores that the CPU affinity and the control group's quota allow."""
    return max(1, math.floor(min([len(_allowed()), *_quotas()]) + 0.5))


class Load:
    """Measures how busy other processes keep our cores, from the moment that it is made."""

    def __init__(self) -> None:
        self._restart()

    def free_cores(self) -> int:
        """The usable cores that were idle. It waits if it has watched for too short a time."""
        if time.monotonic() - self._started > MOST_SECONDS:
            self._restart()
        time.sleep(max(0, self._started + LEAST_SECONDS - time.monotonic()))
        seconds = time.monotonic() - self._started
        used_by_others = max(0, _cpu_seconds_of_others() - self._used_at_the_start)
        free = len(_allowed()) - round(used_by_others / seconds)
        return max(1, min(usable_cores(), free))

    def _restart(self) -> None:
        self._used_at_the_start = _cpu_seconds_of_others()
        self._started = time.monotonic()


def shared_threads(among: int) -> dict[str, str]:
    """The variables that share the free cores among so many processes that start together.

    There are none if the user has set OMP_NUM_THREADS.
    """
    if os.environ.get(THREADS):
        return {}
    return {THREADS: str(max(1, Load().free_cores() // among)), CHOSEN: "1"}


@cache
def free_threads() -> int:
    """The threads for work without torch: OMP_NUM_THREADS, or one for each core that is free."""
    asked = os.environ.get(THREADS, "")
    return int(asked) if asked.isdigit() and int(asked) else SINCE_THE_START.free_cores()


def processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.is_file():
        model = re.search(r"model name\s*: (.+)", cpuinfo.read_text())
        if model:
            return model[1]
    return platform.processor() or platform.machine()


def _cpu_seconds_of_others() -> float:
    """For how long the allowed cores have worked for other processes since the machine started."""
    allowed = _allowed()
    ours = [times for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in allowed]
    busy: float = sum(times.user + times.nice + times.system for times in ours)
    return busy - time.process_time()


def _allowed() -> set[int]:
    if sys.platform == "linux":
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def _quotas() -> list[float]:
    """The CPU quotas, in cores, of this process's control group and of the groups above it."""
    if not OWN_GROUPS.is_file():
        return []
    quotas = []
    for line in OWN_GROUPS.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        # Version 1 of control groups names the controllers. Version 2 has both numbers in one file.
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        own = Path(name.lstrip("/"))
        for group in (own, *own.parents):
            folder = GROUPS / controllers / group
            # Without a limit, the quota is `max` or −1.
            with suppress(OSError, ValueError):
                text = " ".join((folder / file).read_text() for file in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    quotas.append(quota / period)
    return quotas


# Made on import, so that the load is measured while torch loads, and nobody has to wait for it.
SINCE_THE_START = Load()
