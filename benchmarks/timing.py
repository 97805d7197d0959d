"""Timing rivals in turns, so that a change in the machine's load falls on all alike."""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

Work = Callable[[], object]
_IN_THIS_PROCESS: list[Work] = []


def take_turns(rivals: Mapping[str, Callable[[], Work]], rounds: int) -> dict[str, list[float]]:
    """Seconds in each round, after a warm-up. Each rival is built in a process of its own."""
    spawn = multiprocessing.get_context("spawn")
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    with ExitStack() as stack:
        processes = {
            name: stack.enter_context(ProcessPoolExecutor(1, spawn, _start, (build,)))
            for name, build in rivals.items()
        }
        for _ in range(rounds + 1):
            for name, process in processes.items():
                seconds[name].append(process.submit(_timed).result())
        for process in processes.values():
            process.submit(_stop).result()
    for name, times in seconds.items():
        print(f"{name}: the warm-up took {times[0]:.1f} s", file=sys.stderr)
    return {name: times[1:] for name, times in seconds.items()}


def _start(build: Callable[[], Work]) -> None:
    _IN_THIS_PROCESS.append(build())


def _timed() -> float:
    """The work must end by reading a value, which waits for a GPU."""
    started = time.perf_counter()
    _IN_THIS_PROCESS[0]()
    return time.perf_counter() - started


def _stop() -> None:
    """Dropping a DataLoader ends its workers."""
    _IN_THIS_PROCESS.clear()


def ratio(above: list[float], below: list[float]) -> str:
    """The median of the rounds' ratios, and their range."""
    ratios = [first / second for first, second in zip(above, below, strict=True)]
    median = f"{statistics.median(ratios):.2f}"
    if len(ratios) == 1:
        return median
    return f"{median} ({min(ratios):.2f} to {max(ratios):.2f})"


@dataclass(frozen=True)
class Finished:
    seconds: float
    megabytes: float
    output: str


def whole_process(*command: str | Path, cwd: Path | None = None) -> Finished:
    """Wall-clock time and peak resident memory, start-up included."""
    search_path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    environment = {**os.environ, "PATH": search_path, "DVC_NO_ANALYTICS": "1"}
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{output[-2000:]}")
    return Finished(seconds, usage.ru_maxrss * 1024 / 1e6, output)


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for line in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(line)} |", flush=True)


def print_comparisons(compared: dict[str, tuple[list[float], list[float]]]) -> None:
    """`compared` has each work's seconds in every round: ours, and those that they are against."""
    print_table(
        ["Work", "Seconds", "Against", "Ratio"],
        [
            [work, *(f"{statistics.median(each):.1f}" for each in pair), ratio(*pair)]
            for work, pair in compared.items()
        ],
    )
