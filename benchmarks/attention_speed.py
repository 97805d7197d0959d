"""The time of a TGP training step over that of the dot-product ViT, at 197 tokens.

    python -m benchmarks.attention_speed [--size ti] [--batch 16] [--rounds 9]

Both go through the real loop: resizing to 224 pixels, forward, backward and LAMB. They take
turns, so that a change in the machine's load reaches both.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch

from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import ModelSpec, PartSpec, TrainingPlan
from calibrant.machine.devices import device_name, use_device
from calibrant.training.progress import Progress
from calibrant.training.run import build_trainer

PARTS = {"ViT": ["vanilla"], "TGP": ["cobilir", "gp_head"]}
CLASSES = 10


def timed_step(
    parts: list[str], options: argparse.Namespace, device: torch.device
) -> tuple[Callable[[], float], str]:
    """A function that gives one step's seconds, and the precision that it runs in."""
    count = options.batch * options.steps
    images = np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
    train = Samples(images, np.arange(count) % CLASSES, tuple(map(str, range(CLASSES))))
    plan = TrainingPlan(
        run="benchmark",
        model=ModelSpec("vit", {"size": options.size, "patch": 16, "image_size": 224}),
        parts=[PartSpec(name) for name in parts],
        recipe={
            "epochs": 1,
            "batch_size": options.batch,
            "optimizer": "lamb",
            "learning_rate": 1e-4,
            "precision": options.precision,
        },
    )
    trainer = build_trainer(plan, 0, train, device)

    def step() -> float:
        started = time.perf_counter()
        trainer.run_epoch(1, Progress())  # Reading the epoch's loss waits for a GPU.
        return (time.perf_counter() - started) / trainer.steps

    step()
    return step, trainer.precision


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--size", default="ti", choices=["ti", "s", "b"])
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--steps", type=int, default=1, help="in a round; use 20 on a GPU")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--precision", default="auto")
    options = parser.parse_args()
    device = use_device()
    (vit, precision), (tgp, _) = (timed_step(parts, options, device) for parts in PARTS.values())
    rounds = [(vit(), tgp()) for _ in range(options.rounds)]
    print(f"{device_name(device)}, {torch.get_num_threads()} threads, {precision}")
    for name, seconds in zip(PARTS, zip(*rounds, strict=True), strict=True):
        print(f"{name}-{options.size}: {statistics.median(seconds):.3f} s a step")
    ratios = [ours / plain for plain, ours in rounds]
    print(f"TGP / ViT: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
