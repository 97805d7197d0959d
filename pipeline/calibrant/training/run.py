"""One run at one seed: from a plan and data to a model and the record of how it was made."""

import time
from pathlib import Path
from typing import Any

import torch

from calibrant.allocator import keep_freed_memory
from calibrant.batches import source_class
from calibrant.config.recipe import Recipe
from calibrant.devices import device_name
from calibrant.methods._composed import Method
from calibrant.models import Classifier, fixed_preprocessing
from calibrant.storage.samples import Samples
from calibrant.training.loop import Trainer, seed_epoch
from calibrant.training.progress import show_progress
from calibrant.training.starting_weights import inherited_preprocessing, start_from


def build_trainer(plan: dict[str, Any], seed: int, train: Samples, device: torch.device) -> Trainer:
    if device.type == "cuda":
        # Training batches keep one shape, so the search for the fastest kernels is made once.
        torch.backends.cudnn.benchmark = True
    else:
        keep_freed_memory()
    source = source_class(train.modality)
    preprocessing = source.fit_preprocessing(train) | fixed_preprocessing(plan["model"])
    weights = plan["model"].get("weights")
    if weights:
        preprocessing |= inherited_preprocessing(Path(weights))
    seed_epoch(seed, 0)
    method = Method.from_plan(plan["parts"], len(train.classes))
    model = method.build_model(plan["model"], preprocessing, pretrained=not weights)
    if weights:
        start_from(Path(weights), model.backbone, plan["parts"])
    recipe = Recipe.model_validate(plan["recipe"])
    return Trainer(model, method, source(train, preprocessing, device), recipe, seed)


def train_run(
    plan: dict[str, Any], seed: int, train: Samples, validation: Samples, device: torch.device
) -> tuple[Classifier, dict[str, Any]]:
    trainer = build_trainer(plan, seed, train, device)
    preprocessing = trainer.train.preprocessing
    unseen = type(trainer.train)(validation, preprocessing, device)
    title = f"{plan['run']} seed {seed} ({device}, {trainer.precision})"
    started = time.perf_counter()
    with show_progress(title, trainer.recipe.epochs, trainer.steps) as progress:
        outcome = trainer.fit(unseen, progress)
    record = {
        "plan": plan,
        "seed": seed,
        "classes": list(train.classes),
        "modality": train.modality,
        "preprocessing": preprocessing,
        "parameters": sum(parameter.numel() for parameter in trainer.model.parameters()),
        "precision": trainer.precision,
        "device": device_name(device),
        "threads": torch.get_num_threads(),
        "torch": str(torch.__version__),
        "seconds": round(time.perf_counter() - started, 2),
        "diverged": outcome.diverged,
        "history": outcome.history,
    }
    return trainer.model, record
