"""The time of a step with each logit penalty, against vanilla, on cifar100-small's model.

python -m benchmarks.penalty_speed PATH_TO_CIFAR100
"""

import argparse
import statistics
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.loops import Task, steps_alone
from benchmarks.timing import print_table
from calibrant.io.storage.training_plan import PartSpec
from calibrant.machine.devices import use_device

COEFFICIENTS = {"vanilla": None, "l1": 0.003, "l2": 0.01, "sw1": 0.003, "per": 1.0}


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a step with each logit penalty.")
    parser.add_argument("data", type=Path, help="CIFAR-100, as data.path would name it")
    parser.add_argument("--steps", type=int, default=1, help="a turn; on a GPU, use 50")
    parser.add_argument("--rounds", type=int, default=60)
    arguments = parser.parse_args()
    task = Task.of("cifar100-small", arguments.data, (128 * arguments.steps, 100), use_device())
    rivals = {}
    for name, coefficient in COEFFICIENTS.items():
        part = PartSpec(name, {"coefficient": coefficient} if coefficient else {})
        rivals[name] = steps_alone(replace(task, plan=replace(task.plan, parts=[part])))
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(arguments.rounds + 1):
        for name, work in rivals.items():
            started = time.perf_counter()
            work()
            seconds[name].append((time.perf_counter() - started) / arguments.steps)
    rows = []
    for name, times in seconds.items():
        ratios = [own / plain for own, plain in zip(times, seconds["vanilla"], strict=True)][1:]
        low, median, high = statistics.quantiles(ratios)
        step = f"{1000 * statistics.median(times):.1f}"
        rows.append([name, step, f"{median:.3f} ({low:.3f} to {high:.3f})"])
    print_table(["Method", "Milliseconds a step", "Times vanilla (quartiles)"], rows)


if __name__ == "__main__":
    main()
