"""One run at one seed: from a plan and data to a model and the record of how it was made."""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from calibrant.batches import BatchSource, source_class
from calibrant.config.recipe import Recipe
from calibrant.methods._composed import Method
from calibrant.models import Classifier
from calibrant.pretrained.feature_cache import FeatureCache
from calibrant.pretrained.frozen import head_spec, size_warning
from calibrant.pretrained.starting_weights import fit_preprocessing, start_from
from calibrant.runtime.allocator import keep_freed_memory
from calibrant.runtime.devices import device_name
from calibrant.runtime.libraries import versions
from calibrant.runtime.process_group import SINGLE_PROCESS, ProcessGroup
from calibrant.storage.samples import Samples
from calibrant.training.checkpoints import Checkpoints
from calibrant.training.loop import Outcome, Trainer, seed_epoch
from calibrant.training.progress import Progress, show_progress


def build_trainer(
    plan: dict[str, Any],
    seed: int,
    train: Samples,
    device: torch.device,
    group: ProcessGroup = SINGLE_PROCESS,
) -> Trainer:
    if device.type == "cuda":
        # Training batches keep one shape, so the search for the fastest kernels is made once.
        torch.backends.cudnn.benchmark = True
    else:
        keep_freed_memory()
    source = source_class(train.modality)
    preprocessing = fit_preprocessing(plan, train)
    weights = plan["model"].get("weights")
    seed_epoch(seed, 0)
    method = Method.from_plan(plan["parts"], len(train.classes))
    model = method.build_model(plan["model"], preprocessing, pretrained=not weights)
    recipe, batches = Recipe.model_validate(plan["recipe"]), source(train, preprocessing, device)
    if weights:
        start_from(Path(weights), model.backbone, plan["parts"])
    else:
        model.backbone.start_from_inputs(_some_inputs(batches, recipe.batch_size))
    return Trainer(model, method, batches, recipe, seed, group)


def _some_inputs(train: BatchSource, batch_size: int) -> Iterator[Any]:
    """In a random order, since a set may be sorted by class. It is the same at every seed."""
    plain = Recipe(epochs=1, batch_size=batch_size)
    yield from (each.inputs for each in train.shuffled(plain, torch.Generator().manual_seed(0)))


def train_run(
    plan: dict[str, Any],
    seed: int,
    train: Samples,
    validation: Samples,
    device: torch.device,
    checkpoints: Checkpoints | None = None,
    group: ProcessGroup = SINGLE_PROCESS,
) -> tuple[Classifier, dict[str, Any]]:
    if plan["model"].get("frozen"):
        return _train_on_features(plan, seed, train, validation, device, checkpoints, group)
    trainer = build_trainer(plan, seed, train, device, group)
    preprocessing = trainer.train.preprocessing
    unseen = type(trainer.train)(validation, preprocessing, device)
    title = f"{plan['run']} seed {seed} ({device}, {trainer.precision})"
    so_far = trainer.resume(checkpoints) if checkpoints else Outcome()
    done, epochs = len(so_far.history), trainer.recipe.epochs
    if done and group.rank == 0:
        print(f"Resuming from epoch {done} of {epochs}.", flush=True)
    shown = show_progress(title, epochs, trainer.steps, done)
    with shown if group.rank == 0 else nullcontext(Progress()) as progress:
        outcome = trainer.fit(unseen, progress, so_far, checkpoints)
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
        "processes": group.size,
        "torch": str(torch.__version__),
        "libraries": versions(plan.get("libraries", ["torch"])),
        "seconds": round(outcome.seconds, 2),
        "diverged": outcome.diverged,
        "history": outcome.history,
    }
    return trainer.model, record


def _train_on_features(
    plan: dict[str, Any],
    seed: int,
    train: Samples,
    validation: Samples,
    device: torch.device,
    checkpoints: Checkpoints | None,
    group: ProcessGroup,
) -> tuple[Classifier, dict[str, Any]]:
    """The record's `preprocessing` is for the backbone, and its `frozen` for the features."""
    preprocessing = fit_preprocessing(plan, train)
    if (warning := size_warning(preprocessing)) and group.rank == 0:
        print(f"warning: {warning}", flush=True)
    cache = FeatureCache(plan, preprocessing, device)
    features = cache.embed(train, "train"), cache.embed(validation, "validation")
    on_features = plan | {"model": head_spec(plan["model"])}
    model, record = train_run(on_features, seed, *features, device, checkpoints, group)
    frozen = record["preprocessing"] | {"backbone": cache.digest, "warning": warning}
    record |= {"plan": plan, "modality": train.modality, "preprocessing": preprocessing}
    return model, record | {"frozen": frozen}
