"""Training throughput of each full-size preset's runs, and the hours that the preset would take.

    python -m benchmarks.gpu_hours [PRESET...]

It times real steps on random inputs, without DVC or a data set, and is meant for a GPU. Runs that
differ only in their coefficients or epochs are timed once. Validation and prediction are left out.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch

from benchmarks.loops import PRESETS
from benchmarks.timing import print_table
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.machine.devices import device_name, use_device
from calibrant.study.new_study import create_study
from calibrant.study.settings.study import load_study
from calibrant.training.progress import Progress
from calibrant.training.run import build_trainer

# Training samples, classes, and the images' side.
SETS = {
    "cifar10": (50_000, 10, 32),
    "cifar100": (50_000, 100, 32),
    "imagenet": (1_281_167, 1000, 224),
    "20newsgroups": (11_314, 20, None),
    "wos": (28_191, 134, None),
}


def throughput(plan: TrainingPlan, data: str, steps: int, device: torch.device) -> float:
    """Samples a second. Texts are as long as the model admits."""
    _, classes, side = SETS[data]
    count = steps * plan.recipe["batch_size"]
    labels, names = np.arange(count) % classes, tuple(map(str, range(classes)))
    if side is None:
        samples = Samples.of_texts(["word " * 600] * count, labels, names)
    else:
        pixels = np.random.default_rng(0).integers(256, size=(count, side, side, 3), dtype=np.uint8)
        samples = Samples(pixels, labels, names)
    if plan.model.name == "vit":
        plan.model.settings["pretrained"] = None
    if data == "imagenet":
        # The preset is written for four GPUs, each of which gets a quarter of a batch.
        plan.recipe["accumulation"] *= 4
    trainer = build_trainer(plan, 0, samples, device)
    trainer.run_epoch(1, Progress())
    started = time.perf_counter()
    trainer.run_epoch(1, Progress())
    return count / (time.perf_counter() - started)


def main() -> None:
    full_size = [p.stem for kind in ("table", "figure", "tgp-") for p in PRESETS.glob(f"{kind}*")]
    parser = argparse.ArgumentParser(description="Estimate the hours of full-size presets.")
    parser.add_argument("presets", nargs="*", default=sorted(set(full_size) - {"tgp-small"}))
    parser.add_argument("--steps", type=int, default=20)
    arguments = parser.parse_args()
    device, rows = use_device(), []
    rates: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        create_study(root, "digits", None, [])
        for preset in arguments.presets:
            shutil.copy(PRESETS / f"{preset}.yaml", root / "params.yaml")
            study, own, seconds = load_study(root), {}, 0.0
            total, held = SETS[study.data.name][0], study.data.validation_size
            size = total - (held * total if held < 1 else held)
            for run in study.runs:
                parts = [part.name for part in run.parts]
                key = json.dumps(
                    [study.data.name, run.model.to_json(), parts, run.recipe["batch_size"]]
                )
                if key not in rates:
                    plan = deepcopy(TrainingPlan(run.name.text, run.model, run.parts, run.recipe))
                    rates[key] = throughput(plan, study.data.name, arguments.steps, device)
                own[run.name.method] = rates[key]
                seconds += len(study.seeds) * run.recipe["epochs"] * size / rates[key]
            listed = ", ".join(f"{method} {rate:,.0f}" for method, rate in own.items())
            rows.append(
                [preset, str(len(study.runs) * len(study.seeds)), listed, f"{seconds / 3600:,.1f}"]
            )
            print(rows[-1], file=sys.stderr)
    print(f"{device_name(device)}, torch {torch.__version__}\n")
    print_table(["Preset", "Models", "Samples a second", "Hours"], rows)


if __name__ == "__main__":
    main()
