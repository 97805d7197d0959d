"""Training while another process keeps one core busy, by the number of threads.

python -m benchmarks.busy_machine PATH_TO_CIFAR100
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

from benchmarks.loops import Task
from benchmarks.timing import print_table, ratio
from calibrant.machine.cores import THREADS, usable_cores
from calibrant.machine.devices import choose_threads
from calibrant.training.run import train_run


def train(task: Task) -> tuple[float, int]:
    choose_threads()
    _, record = train_run(task.plan, 0, task.train, task.validation, task.device)
    assert record.seconds is not None
    assert record.threads is not None
    return record.seconds, record.threads


def main() -> None:
    parser = argparse.ArgumentParser(description="Time training on a busy machine.")
    parser.add_argument("data", type=Path, help="CIFAR-100, as data.path would name it")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    task = Task.of("cifar100-small", arguments.data, (5000, 2500), torch.device("cpu"))
    counts = {"One thread": "1", "A thread a core": str(usable_cores()), "Calibrant's choice": ""}
    seconds, threads = defaultdict(list), defaultdict(set)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            for name, count in [*counts.items()] * arguments.rounds:
                if count:
                    os.environ[THREADS] = count
                else:
                    del os.environ[THREADS]
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    took, used = process.submit(train, task.with_recipe(epochs=1)).result()
                seconds[name].append(took)
                threads[name].add(used)
        finally:
            busy.kill()
    print_table(
        ["Threads", "Used", "Seconds", "Speed relative to one thread"],
        [
            [
                name,
                str(threads[name]),
                f"{statistics.median(s):.1f}",
                ratio(seconds["One thread"], s),
            ]
            for name, s in seconds.items()
        ],
    )


if __name__ == "__main__":
    main()
