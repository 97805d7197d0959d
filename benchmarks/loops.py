"""Ways to train one model for an epoch, with validation and a checkpoint: ours and the rivals'."""

import logging
import tempfile
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from benchmarks.timing import Work
from calibrant.batches.image import ImageBatches
from calibrant.config.recipe import Recipe
from calibrant.data.reading import read_data
from calibrant.data.splits import split_validation
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import ModelSpec, PartSpec, TrainingPlan
from calibrant.io.storage.yaml_file import read_yaml
from calibrant.methods._composed import Method
from calibrant.training.checkpoints import Checkpoints
from calibrant.training.precision import autocast
from calibrant.training.progress import Progress
from calibrant.training.run import build_trainer
from calibrant.training.schedule import learning_rate
from calibrant.training.statistics import EpochStatistics

LIGHTNING_NAMES = {"float32": "32-true", "bfloat16": "bf16-mixed", "float16": "16-mixed"}
PRESETS = Path(__file__).parent.parent / "presets"


def plan_of(preset: str, row: str = "") -> TrainingPlan:
    """Plain cross-entropy, with the model and the recipe of the preset or of one of its rows."""
    params = read_yaml(PRESETS / f"{preset}.yaml")
    own = params["methods"][row] if row else {}
    model, recipe = (params[key] | own.get(key, {}) for key in ("model", "recipe"))
    name = model.pop("name")
    return TrainingPlan("benchmark", ModelSpec(name, model), [PartSpec("vanilla")], recipe)


@dataclass(frozen=True)
class Task:
    plan: TrainingPlan
    train: Samples
    validation: Samples
    device: torch.device
    seed: int = 0

    @classmethod
    def of(cls, preset: str, data: Path, sizes: tuple[int, int], device: torch.device) -> "Task":
        """The preset's model and recipe, on so many training and validation images."""
        pool = read_data(read_yaml(PRESETS / f"{preset}.yaml")["data"]["name"], data)["train"]
        return cls(plan_of(preset), *split_validation(pool, sizes[1], sizes[0], 0), device)

    def with_recipe(self, **changes: Any) -> "Task":
        return replace(self, plan=replace(self.plan, recipe=self.plan.recipe | changes))


class TransformedImages(Dataset[tuple[Tensor, int]]):
    """What torchvision's CIFAR class does for each sample."""

    def __init__(self, samples: Samples, steps: list[Any]) -> None:
        self.samples, self.transform = samples, transforms.Compose(steps)

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        image = Image.fromarray(self.samples.inputs[index].squeeze())
        return self.transform(image), int(self.samples.known_labels[index])


class UsualLoop:
    """torchvision's transforms on PIL images, a DataLoader, and float32."""

    def __init__(self, task: Task, workers: int) -> None:
        torch.backends.cudnn.benchmark = True
        torch.manual_seed(task.seed)
        self.device, self.recipe = task.device, Recipe.model_validate(task.plan.recipe)
        recipe, preprocessing = self.recipe, ImageBatches.fit_preprocessing(task.train)
        method = Method.from_plan(task.plan.parts, len(task.train.classes))
        self.model = method.build_model(task.plan.model, preprocessing).to(task.device)
        self.optimizer = torch.optim.SGD(
            self.model.parameters(), recipe.learning_rate, recipe.momentum, 0, recipe.weight_decay
        )
        plain = [
            transforms.ToTensor(),
            transforms.Normalize(preprocessing["mean"], preprocessing["std"]),
        ]
        crop = transforms.RandomCrop(task.train.inputs.shape[1], padding=recipe.crop_padding)
        augmented = [crop, transforms.RandomHorizontalFlip(0.5 if recipe.flip else 0.0), *plain]
        self.train, self.validation = (
            DataLoader(
                TransformedImages(samples, steps),
                batch_size=recipe.batch_size,
                shuffle=steps is augmented,
                drop_last=steps is augmented,
                num_workers=workers,
                persistent_workers=workers > 0,
                # As in a user's own script. This process was spawned, and would pass that on.
                multiprocessing_context="fork" if workers else None,
                pin_memory=task.device.type == "cuda",
            )
            for samples, steps in ((task.train, augmented), (task.validation, plain))
        )
        self.folder = tempfile.TemporaryDirectory()
        self._steps = 0
        self.optimizer.register_step_pre_hook(self._follow_the_schedule)

    def _follow_the_schedule(self, *_: Any) -> None:
        rate = learning_rate(self.recipe, self._steps, self.recipe.epochs * len(self.train))
        self.optimizer.param_groups[0]["lr"], self._steps = rate, self._steps + 1

    def __call__(self) -> Tensor:
        """Returns the validation logits."""
        self.model.train()
        for images, labels in self.train:
            logits = self.model(images.to(self.device))
            loss = nn.functional.cross_entropy(logits, labels.to(self.device))
            self.optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(self.model.parameters(), self.recipe.clip_norm or torch.inf)
            self.optimizer.step()
            loss.item()
        self.model.eval()
        with torch.no_grad():
            logits = torch.cat([self.model(x.to(self.device)).cpu() for x, _ in self.validation])
        state = [self.model.state_dict(), self.optimizer.state_dict()]
        torch.save(state, Path(self.folder.name, "checkpoint.pt"))
        return logits


def torch_uncertainty_loop(task: Task, workers: int, precision: str) -> Work:
    """An epoch of torch-uncertainty's routine and trainer, on the usual loop's model and data."""
    from torch_uncertainty import TUTrainer
    from torch_uncertainty.routines import ClassificationRoutine

    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    usual = UsualLoop(task, workers)
    routine = ClassificationRoutine(
        usual.model, len(task.train.classes), nn.CrossEntropyLoss(), optim_recipe=usual.optimizer
    )
    trainer = TUTrainer(
        accelerator=task.device.type,
        devices=1,
        max_epochs=0,
        precision=precision,
        gradient_clip_val=usual.recipe.clip_norm,
        default_root_dir=usual.folder.name,
        num_sanity_val_steps=0,
        enable_progress_bar=False,
        enable_model_summary=False,
    )

    def epoch() -> float:
        trainer.fit_loop.max_epochs += 1
        trainer.fit(routine, usual.train, usual.validation)
        return float(trainer.callback_metrics["val/cls/Acc"])

    return epoch


def our_loop(task: Task) -> Work:
    trainer = build_trainer(task.with_recipe(epochs=1).plan, task.seed, task.train, task.device)
    unseen = ImageBatches(task.validation, trainer.train.preprocessing, task.device)
    folder = tempfile.TemporaryDirectory()
    # A new `Checkpoints` each time, so that every epoch writes one.
    return lambda: trainer.fit(unseen, Progress(), checkpoints=Checkpoints(Path(folder.name)))


def steps_alone(task: Task, with_validation: bool = False) -> Work:
    """As many steps as an epoch has, on one batch that is already in place."""
    trainer = build_trainer(task.plan, task.seed, task.train, task.device)
    batch = next(trainer.train.shuffled(trainer.recipe, torch.Generator()))
    statistics = EpochStatistics(task.device)
    passes = len(task.validation) // trainer.recipe.batch_size if with_validation else 0

    def epoch() -> float:
        trainer.model.train()
        losses = [trainer.step(batch, 0.01, statistics) for _ in range(trainer.steps)]
        with torch.no_grad(), autocast(trainer.precision, task.device):
            for _ in range(passes):
                trainer.model.eval()(batch.inputs)
        return losses[-1].item()

    return epoch


def convolutions_alone(task: Task) -> Work:
    """Only the convolutions of an epoch, forwards and backwards. No loop can be faster."""
    trainer = build_trainer(task.plan, task.seed, task.train, task.device)
    calls: list[tuple[nn.Module, Tensor, Tensor]] = []

    def record(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        calls.append((layer, inputs[0], torch.randn_like(output)))

    for layer in trainer.model.modules():
        if isinstance(layer, nn.Conv2d):
            layer.register_forward_hook(record)
    with autocast(trainer.precision, task.device):
        trainer.model(next(trainer.train.shuffled(trainer.recipe, torch.Generator())).inputs)

    def epoch() -> float:
        for layer, inputs, gradient in calls * trainer.steps:
            with autocast(trainer.precision, task.device):
                output = layer.forward(inputs)
            wanted: list[Tensor] = list(layer.parameters())
            if inputs.requires_grad:
                wanted.append(inputs)
            gradients = torch.autograd.grad(output, wanted, gradient)
        return gradients[0].sum().item()

    return epoch
