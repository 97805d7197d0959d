"""Images a second on cifar100-small's model and recipe, validation and checkpoints included.

    python -m benchmarks.training_speed PATH_TO_CIFAR100

As in the preset, there is a validation image for every two training images. The usual loop is
timed at several worker counts, and the best is the baseline. torch-uncertainty takes part if it is
installed, at each precision that the hardware has.
"""

import argparse
import importlib.util
import os
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from benchmarks.loops import (
    LIGHTNING_NAMES,
    Task,
    UsualLoop,
    convolutions_alone,
    our_loop,
    steps_alone,
    torch_uncertainty_loop,
)
from benchmarks.timing import Work, print_table, ratio, take_turns
from calibrant.machine.devices import device_name, use_device
from calibrant.training.precision import resolve_precision


def compiled_loop(task: Task) -> Work:
    os.environ["CALIBRANT_COMPILE"] = "1"
    return our_loop(task)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the training loop against its rivals.")
    parser.add_argument("data", type=Path, help="CIFAR-100, as data.path would name it")
    parser.add_argument("--steps", type=int, default=20, help="batches an epoch")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--compile", action="store_true", help="also with torch.compile")
    arguments = parser.parse_args()
    device, images = use_device(), arguments.steps * 128
    task = Task.of("cifar100-small", arguments.data, (images, images // 2), device)

    counts = [n for n in (0, 1, 2, 4, 8) if n <= (os.cpu_count() or 1)]
    rivals: dict[str, Callable[[], Work]] = {
        f"usual, {n} workers": partial(UsualLoop, task, n) for n in counts
    }
    usual = list(rivals)
    peer_counts = counts[::2] if importlib.util.find_spec("torch_uncertainty") else []
    for precision in dict.fromkeys(["float32", resolve_precision("auto", device)]):
        for n in peer_counts:
            loop = partial(torch_uncertainty_loop, task, n, LIGHTNING_NAMES[precision])
            rivals[f"torch-uncertainty, {precision}, {n} workers"] = loop
        own = task.with_recipe(precision=precision)
        rivals[f"Calibrant, {precision}"] = partial(our_loop, own)
        if arguments.compile:
            rivals[f"Calibrant, {precision}, compiled"] = partial(compiled_loop, own)
        rivals[f"steps alone, {precision}"] = partial(steps_alone, own)
        rivals[f"steps and validation passes alone, {precision}"] = partial(steps_alone, own, True)
        rivals[f"convolutions alone, {precision}"] = partial(convolutions_alone, own)
    seconds = take_turns(rivals, arguments.rounds)

    best = min(usual, key=lambda name: statistics.median(seconds[name]))
    print(f"{device_name(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
    print_table(
        ["Loop", "Training images a second", f"Times `{best}`"],
        [
            [name, f"{images / statistics.median(times):,.0f}", ratio(seconds[best], times)]
            for name, times in seconds.items()
        ],
    )


if __name__ == "__main__":
    main()
