"""Whether the fast path changes accuracy and ECE by more than the seeds do.

    python -m benchmarks.fast_path_effect PRESET PATH_TO_ITS_DATA --precisions float32 bfloat16

Each way trains the preset's vanilla model at several seeds, and is measured on validation data.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

import torch
from torch import Tensor

from benchmarks.loops import PRESETS, Task, UsualLoop
from benchmarks.timing import print_table
from calibrant import api
from calibrant.batches.image import ImageBatches
from calibrant.io.storage.yaml_file import read_yaml
from calibrant.machine.devices import use_device
from calibrant.training.run import train_run


def validation_logits(task: Task, way: str) -> Tensor:
    if way == "usual loop":
        loop = UsualLoop(task, workers=0)
        return [loop() for _ in range(loop.recipe.epochs)][-1]
    plan = task.with_recipe(precision=way).plan
    model, record = train_run(plan, task.seed, task.train, task.validation, task.device)
    batches = ImageBatches(task.validation, record.preprocessing, task.device).in_order(128)
    with torch.no_grad():
        return torch.cat([model.eval()(batch.inputs) for batch in batches])


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare the fast path's models with the usual.")
    parser.add_argument("preset")
    parser.add_argument("data", type=Path)
    parser.add_argument("--precisions", nargs="+", default=["float32", "auto"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    data = read_yaml(PRESETS / f"{arguments.preset}.yaml")["data"]
    sizes = data["train_size"], data["validation_size"]
    task = Task.of(arguments.preset, arguments.data, sizes, use_device())
    rows = []
    for way in ("usual loop", *arguments.precisions):
        found = [
            api.metrics(
                validation_logits(replace(task, seed=seed), way), task.validation.known_labels
            )
            for seed in range(arguments.seeds)
        ]
        columns = ([each[name] for each in found] for name in ("accuracy", "ece"))
        rows.append([way, *(f"{fmean(column):.3f} ± {stdev(column):.3f}" for column in columns)])
    print_table(["Trained by", "Accuracy", "ECE"], rows)


if __name__ == "__main__":
    main()
