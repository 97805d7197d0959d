"""Trains one run at one seed: from a plan and data to a model and the record of how it was made.

With a frozen backbone, the samples are first turned into features, and a head trains on those.
"""

import importlib
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from calibrant.batches import BatchSource, source_class
from calibrant.config.recipe import Recipe
from calibrant.errors import NOTE
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.machine.allocator import keep_freed_memory
from calibrant.machine.devices import device_name
from calibrant.machine.libraries import installed_version, libraries_used_by
from calibrant.machine.process_group import SINGLE_PROCESS, ProcessGroup
from calibrant.methods._composed import Method
from calibrant.models import Classifier
from calibrant.training.checkpoints import Checkpoints
from calibrant.training.loop import Outcome, Trainer, seed_epoch
from calibrant.training.pretrained.embedded import Embedded
from calibrant.training.pretrained.frozen import head_spec
from calibrant.training.pretrained.starting_weights import fit_preprocessing, start_from
from calibrant.training.progress import UNWATCHED, Progress, Watchers, show_progress

SOLVED_HEAD = "calibrant.training.pretrained.solved_head"


def build_trainer(
    plan: TrainingPlan,
    seed: int,
    train: Samples,
    device: torch.device,
    group: ProcessGroup = SINGLE_PROCESS,
    most_steps: int | None = None,
    fetches_weights: bool = True,
) -> Trainer:
    """A trainer with the plan's method, and its model at the weights that training starts from.

    Without `fetches_weights`, a pretrained model stays random, which is enough to time it.
    """
    if device.type == "cuda":
        # Training batches keep one shape, so the search for the fastest kernels is made once.
        torch.backends.cudnn.benchmark = True
    else:
        keep_freed_memory()
    source = source_class(train.modality)
    preprocessing = fit_preprocessing(plan, train)
    weights = plan.model.weights
    seed_epoch(seed, 0)
    method = Method.from_plan(plan.parts, len(train.classes))
    model = method.build_model(
        plan.model, preprocessing, pretrained=fetches_weights and not weights
    )
    recipe = Recipe.model_validate(plan.recipe)
    batches = source(train, preprocessing, device)
    if weights:
        start_from(Path(weights), model.backbone, plan.parts)
    else:
        model.backbone.start_from_inputs(_plain_inputs(batches, recipe.batch_size))
    return Trainer(model, method, batches, recipe, seed, group, most_steps)


def _plain_inputs(train: BatchSource, batch_size: int) -> Iterator[Any]:
    """Inputs without augmentation, in one fixed random order: a set may be sorted by class."""
    plain = Recipe(epochs=1, batch_size=batch_size)
    for batch in train.shuffled(plain, torch.Generator().manual_seed(0)):
        yield batch.inputs


def train_run(
    plan: TrainingPlan,
    seed: int,
    train: Samples,
    validation: Samples,
    device: torch.device,
    checkpoints: Checkpoints | None = None,
    group: ProcessGroup = SINGLE_PROCESS,
    watchers: Watchers = UNWATCHED,
) -> tuple[Classifier, ModelRecord]:
    """Train a model, from its last checkpoint if there is one. The record says if it diverged."""
    if plan.model.frozen:
        return _train_on_features(
            plan, seed, train, validation, device, checkpoints, group, watchers
        )
    trainer = build_trainer(plan, seed, train, device, group)
    return trainer.model, fit_and_record(trainer, plan, validation, checkpoints, watchers)


def fit_and_record(
    trainer: Trainer,
    plan: TrainingPlan,
    validation: Samples,
    checkpoints: Checkpoints | None,
    watchers: Watchers = UNWATCHED,
) -> ModelRecord:
    """Train the epochs that `checkpoints` lack, and return the record of the whole run."""
    seed, device, group = trainer.seed, trainer.device, trainer.group
    preprocessing = trainer.train.preprocessing
    unseen = type(trainer.train)(validation, preprocessing, device)
    so_far = trainer.resume(checkpoints) if checkpoints else Outcome()
    done, epochs = len(so_far.history), trainer.recipe.epochs
    if done and group.rank == 0:
        print(f"{NOTE}Resuming from epoch {done} of {epochs}.", flush=True)
    title = f"{plan.run} seed {seed} ({device}, {trainer.precision})"
    display = show_progress(title, epochs * trainer.steps, done * trainer.steps, watchers.left_file)
    watchers.on_epoch(so_far.history)
    with display if group.rank == 0 else nullcontext(Progress()) as progress:
        outcome = trainer.fit(unseen, progress, so_far, checkpoints, watchers.on_epoch)
    return ModelRecord(
        plan=plan,
        seed=seed,
        classes=list(validation.classes),
        modality=validation.modality,
        preprocessing=preprocessing,
        parameters=sum(parameter.numel() for parameter in trainer.model.parameters()),
        precision=trainer.precision,
        device=device_name(device),
        threads=torch.get_num_threads(),
        processes=group.size,
        torch=str(torch.__version__),
        libraries=_library_versions(plan, validation.modality),
        seconds=round(outcome.seconds, 2),
        diverged=outcome.diverged,
        history=outcome.history,
        kept_epoch=outcome.best.epoch if outcome.best else None,
    )


def _train_on_features(
    plan: TrainingPlan,
    seed: int,
    train: Samples,
    validation: Samples,
    device: torch.device,
    checkpoints: Checkpoints | None,
    group: ProcessGroup,
    watchers: Watchers,
) -> tuple[Classifier, ModelRecord]:
    """Train a head on a frozen backbone's features. The record describes backbone and head."""
    embedded = Embedded(plan, train, validation, device, warns=group.rank == 0)
    head_plan = replace(plan, model=head_spec(plan.model))
    trainer = build_trainer(head_plan, seed, embedded.train, device, group)
    if plan.head_start and type(trainer.model.head) is torch.nn.Linear:
        # Loaded by name, so that only the runs that use the solvers depend on their code.
        start_head = importlib.import_module(SOLVED_HEAD).start_head
        start_head(trainer.model.head, trainer.train.preprocessing["scale"], embedded)
    record = fit_and_record(trainer, head_plan, embedded.validation, checkpoints, watchers)
    return trainer.model, embedded.record_of(record)


def _library_versions(plan: TrainingPlan, modality: str) -> dict[str, str | None]:
    """The version of each library that the run's model, method, batches and recipe use."""
    modules = [f"calibrant.models.{plan.model.name}", f"calibrant.batches.{modality}"]
    modules += [f"calibrant.methods.{part.name}" for part in plan.parts]
    libraries = {"torch", *libraries_used_by(modules)}
    # These two are imported only when a recipe asks for them.
    recipe = Recipe.model_validate(plan.recipe)
    if recipe.optimizer == "lamb" or recipe.randaugment:
        libraries.add("timm")
    if recipe.mixup or recipe.cutmix:
        libraries.add("torchvision")
    return {name: installed_version(name) for name in sorted(libraries)}
