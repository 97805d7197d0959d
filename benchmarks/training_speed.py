"""Images a second of Calibrant's training loop and of the usual one, with one model and batch.

    python benchmarks/training_speed.py PATH_TO_CIFAR100

The usual loop is torchvision's transforms on PIL images, a DataLoader, and float32. It is timed
at several worker counts, and the best one is the baseline. The loops take turns, an epoch each,
so that a change in the machine's load falls on all alike. The first round is a warm-up.
"""

import argparse
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from calibrant.batches.image import ImageBatches
from calibrant.config.yaml_file import read_yaml
from calibrant.data.sources import read_data
from calibrant.data.splits import stratified_order
from calibrant.devices import detect_device, device_name
from calibrant.methods._composed import Method
from calibrant.storage.samples import Samples
from calibrant.training.precision import resolve_precision
from calibrant.training.progress import Progress
from calibrant.training.run import build_trainer

PRESET = Path(__file__).parent.parent / "presets" / "cifar100-small.yaml"
Epoch = Callable[[], object]
_IN_THIS_PROCESS: list[Epoch] = []


class TransformedImages(Dataset[tuple[Tensor, int]]):
    """What torchvision's CIFAR class does for each sample."""

    def __init__(self, samples: Samples, padding: int, preprocessing: dict[str, Any]) -> None:
        self.samples = samples
        self.transform = transforms.Compose(
            [
                transforms.RandomCrop(samples.inputs.shape[1], padding=padding),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize(preprocessing["mean"], preprocessing["std"]),
            ]
        )

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        image = Image.fromarray(self.samples.inputs[index])
        return self.transform(image), int(self.samples.known_labels[index])


def usual_loop(plan: dict[str, Any], samples: Samples, device: torch.device, workers: int) -> Epoch:
    torch.backends.cudnn.benchmark = True
    recipe = plan["recipe"]
    preprocessing = ImageBatches.fit_preprocessing(samples)
    method = Method.from_plan(plan["parts"], len(samples.classes))
    model = method.build_model(plan["model"], preprocessing).to(device)
    optimizer = torch.optim.SGD(
        model.parameters(), recipe["learning_rate"], recipe["momentum"], 0, recipe["weight_decay"]
    )
    loader = DataLoader(
        TransformedImages(samples, recipe["crop_padding"], preprocessing),
        batch_size=recipe["batch_size"],
        shuffle=True,
        drop_last=True,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=device.type == "cuda",
    )

    def epoch() -> float:
        total = 0.0
        for images, labels in loader:
            loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), recipe["clip_norm"])
            optimizer.step()
            total += loss.item()
        return total

    return epoch


def our_loop(plan: dict[str, Any], samples: Samples, device: torch.device, precision: str) -> Epoch:
    plan = {**plan, "recipe": {**plan["recipe"], "precision": precision}}
    trainer = build_trainer(plan, 0, samples, device)
    return lambda: trainer.run_epoch(1, Progress())


def _start(build: Callable[[], Epoch]) -> None:
    _IN_THIS_PROCESS.append(build())


def _timed_epoch() -> float:
    """Each loop reads its loss at the end, which waits for the device."""
    started = time.perf_counter()
    _IN_THIS_PROCESS[0]()
    return time.perf_counter() - started


def take_turns(loops: dict[str, Callable[[], Epoch]], rounds: int) -> dict[str, list[float]]:
    """Seconds an epoch. A process for each loop keeps one's settings from reaching another."""
    spawn = multiprocessing.get_context("spawn")
    seconds: dict[str, list[float]] = {name: [] for name in loops}
    with ExitStack() as stack:
        processes = {
            name: stack.enter_context(ProcessPoolExecutor(1, spawn, _start, (build,)))
            for name, build in loops.items()
        }
        for _ in range(rounds + 1):
            for name, process in processes.items():
                seconds[name].append(process.submit(_timed_epoch).result())
        for process in processes.values():
            process.submit(_stop).result()
    return {name: times[1:] for name, times in seconds.items()}


def _stop() -> None:
    """Dropping the DataLoader ends its workers."""
    _IN_THIS_PROCESS.clear()


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the training loop against the usual one.")
    parser.add_argument("data", type=Path, help="CIFAR-100, as data.path would name it")
    parser.add_argument("--steps", type=int, default=40, help="batches an epoch")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    preset = read_yaml(PRESET)
    plan = {
        "model": {"name": preset["model"].pop("name"), "settings": preset["model"]},
        "parts": [{"name": "vanilla", "settings": {}}],
        "recipe": preset["recipe"],
    }
    pool = read_data("cifar100", arguments.data)["train"]
    count = arguments.steps * preset["recipe"]["batch_size"]
    samples = pool.take(stratified_order(pool.known_labels, 0)[:count])
    device = detect_device()

    worker_counts = [n for n in (0, 1, 2, 4, 8) if n <= (os.cpu_count() or 1)]
    usual: dict[str, Callable[[], Epoch]] = {
        f"usual, {n} workers": partial(usual_loop, plan, samples, device, n) for n in worker_counts
    }
    precisions = dict.fromkeys(["float32", resolve_precision("auto", device)])
    ours = {
        f"Calibrant, {each}": partial(our_loop, plan, samples, device, each) for each in precisions
    }
    seconds = take_turns({**usual, **ours}, arguments.rounds)

    best = min(usual, key=lambda name: statistics.median(seconds[name]))
    print(f"{device_name(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
    print(f"| Loop | Images a second | Times `{best}` (range over rounds) |\n|---|---|---|")
    for name, times in seconds.items():
        ratios = [base / own for base, own in zip(seconds[best], times, strict=True)]
        print(
            f"| {name} | {len(samples) / statistics.median(times):,.0f} | "
            f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) |"
        )


if __name__ == "__main__":
    main()
