"""CPU-seconds to a validation accuracy on 10,000 CIFAR-100 images, on one thread.

    python -m benchmarks.time_to_accuracy PATH_TO_CIFAR100

The clock runs from building the model, whitening included, and counts a validation after each
epoch. The rivals take turns an epoch at a time, each in its own process, until their recipes end.
The usual loop and torch-uncertainty, if it is installed, have cifar100-small's model and recipe.
"""

import argparse
import importlib.util
import multiprocessing
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import torch

from benchmarks.loops import LIGHTNING_NAMES, Task, UsualLoop, plan_of, torch_uncertainty_loop
from benchmarks.timing import print_table
from calibrant.batches.image import ImageBatches
from calibrant.machine.devices import device_name
from calibrant.training.precision import resolve_precision
from calibrant.training.progress import Progress
from calibrant.training.run import build_trainer

CPU = torch.device("cpu")
Accuracies = Iterator[Any]  # after each epoch
_IN_THIS_PROCESS: list[Accuracies] = []


def usual(task: Task) -> Accuracies:
    loop = UsualLoop(task, workers=0)
    while True:
        yield (loop().argmax(dim=1).numpy() == task.validation.labels).mean()


def torch_uncertainty(task: Task) -> Accuracies:
    epoch = torch_uncertainty_loop(task, 0, LIGHTNING_NAMES[resolve_precision("auto", CPU)])
    while True:
        yield epoch()


def ours(task: Task) -> Accuracies:
    trainer = build_trainer(task.plan, task.seed, task.train, CPU)
    unseen = ImageBatches(task.validation, trainer.train.preprocessing, CPU)
    for epoch in count(1):
        trainer.run_epoch(epoch, Progress())
        yield trainer.validate(unseen)["accuracy"]


def _start(loop: Callable[[], Accuracies], libraries: list[str]) -> None:
    torch.set_num_threads(1)
    for library in libraries:
        importlib.import_module(library)
    _IN_THIS_PROCESS.append(loop())


def _epoch() -> tuple[float, float]:
    started = time.process_time()
    return float(next(_IN_THIS_PROCESS[0])), time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description="Time each loop to a validation accuracy.")
    parser.add_argument("data", type=Path, help="CIFAR-100, as data.path would name it")
    parser.add_argument("--target", type=float, default=0.39)
    parser.add_argument("--only", default="", metavar="PATTERN", help="of the loops' names")
    parser.add_argument("--most-epochs", type=int, default=1000, help="cut longer recipes short")
    arguments = parser.parse_args()
    small = Task.of("cifar100-small", arguments.data, (10_000, 5000), CPU)
    fast = replace(small, plan=plan_of("cifar100-fast"))
    rivals: dict[str, tuple[Callable[[Task], Accuracies], Task]] = {
        "The usual loop": (usual, small)
    }
    if importlib.util.find_spec("torch_uncertainty"):
        rivals["torch-uncertainty"] = torch_uncertainty, small
    rivals["`cifar100-small`"] = ours, small
    rivals |= {f"`cifar100-fast`, seed {s}": (ours, replace(fast, seed=s)) for s in range(3)}
    rivals["Its row `longer`"] = ours, replace(small, plan=plan_of("cifar100-fast", "longer"))
    rivals["`cifar100-fast-table1`"] = ours, replace(small, plan=plan_of("cifar100-fast-table1"))

    rivals = {name: each for name, each in rivals.items() if re.search(arguments.only, name)}

    spawn = multiprocessing.get_context("spawn")
    found: dict[str, list[tuple[float, float]]] = {}  # the accuracy and seconds after each epoch
    lengths = {name: task.plan.recipe["epochs"] for name, (_, task) in rivals.items()}
    run_for = {name: min(epochs, arguments.most_epochs) for name, epochs in lengths.items()}
    with ExitStack() as stack:
        pools = {}
        for name, (loop, task) in rivals.items():
            # Importing is not timed, so it is done when the process starts.
            libraries = ["torch_uncertainty.routines"] if loop is torch_uncertainty else []
            start = partial(loop, task), libraries
            pools[name] = stack.enter_context(ProcessPoolExecutor(1, spawn, _start, start))
        # A short recipe's epochs are spread among the long ones', so that drift falls on all.
        turns = [((at + 0.5) / n, name) for name, n in run_for.items() for at in range(n)]
        for _, name in sorted(turns):
            accuracy, seconds = pools[name].submit(_epoch).result()
            epochs = found.setdefault(name, [(0, 0)])
            epochs.append((accuracy, epochs[-1][1] + seconds))

    def line(name: str) -> list[str]:
        reached = [seconds for accuracy, seconds in found[name] if accuracy >= arguments.target]
        accuracy, seconds = found[name][-1]
        best = max(found[name])[0]
        first = f"{reached[0]:.1f}" if reached else f"never; at best {best:.3f}"
        epochs = f"{run_for[name]} of {lengths[name]}"
        return [name, first, epochs, f"{seconds:.1f}", f"{accuracy:.3f}"]

    print(f"{device_name(CPU)}, {resolve_precision('auto', CPU)}, torch {torch.__version__}\n")
    header = ["Loop", f"Seconds to {arguments.target}", "Epochs", "Their seconds", "Last accuracy"]
    print_table(header, list(map(line, rivals)))


if __name__ == "__main__":
    main()
