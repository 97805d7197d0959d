"""The training loop. A method brings its own loss, head and hooks; a batch source its data."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calibrant.batches import Batch, BatchSource
from calibrant.config.recipe import Recipe
from calibrant.methods._composed import Method
from calibrant.models import Classifier
from calibrant.training.optimization import Updater
from calibrant.training.precision import autocast, resolve_precision
from calibrant.training.progress import Progress
from calibrant.training.schedule import learning_rate
from calibrant.training.statistics import EpochStatistics

# Clipping can keep a run that has blown up finite. A uniform guess has an NLL of log K.
EXPLODED_NLL_OVER_CHANCE = 10


@dataclass
class Outcome:
    """`history` has an entry for each finished epoch. `diverged` says when and how, if it did."""

    history: list[dict[str, Any]] = field(default_factory=list)
    diverged: str | None = None


def seed_epoch(seed: int, epoch: int) -> torch.Generator:
    """Set all random state from (seed, epoch); epoch 0 is the model's initialisation.

    The generator returned is for the data alone, so at one seed every method sees the same
    batches, whatever it draws itself.
    """
    for_model, for_data = np.random.SeedSequence([seed, epoch]).generate_state(2).tolist()
    torch.manual_seed(for_model)
    return torch.Generator().manual_seed(for_data)


class Trainer:
    def __init__(
        self, model: Classifier, method: Method, train: BatchSource, recipe: Recipe, seed: int
    ) -> None:
        self.model = model
        self.method = method
        self.train = train
        self.recipe = recipe
        self.seed = seed
        self.device = train.device
        self.steps = train.steps(recipe.batch_size)
        self.precision = resolve_precision(recipe.precision, self.device)
        model.place(self.device)
        for part in method.parts.values():
            part.before_training(model, train)
        self.updater = Updater(model, recipe, self.precision, self.device)

    def fit(self, validation: BatchSource, progress: Progress) -> Outcome:
        outcome = Outcome()
        for epoch in range(1, self.recipe.epochs + 1):
            train = self.run_epoch(epoch, progress)
            unseen = self.validate(validation)
            if cause := self._divergence(epoch, train, unseen):
                outcome.diverged = f"in epoch {epoch}, {cause}"
                return outcome
            outcome.history.append({"epoch": epoch, "train": train, "validation": unseen})
            progress.end_epoch(epoch, train, unseen)
        for part in self.method.parts.values():
            part.after_training(self.model, self.train)
        return outcome

    def run_epoch(self, epoch: int, progress: Progress) -> dict[str, float]:
        """Train for one epoch, counted from 1. The statistics are of the batches as trained on."""
        self.model.train()
        statistics = EpochStatistics(self.device)
        total_loss = torch.zeros((), device=self.device)
        batches = self.train.shuffled(self.recipe, seed_epoch(self.seed, epoch))
        for step, batch in enumerate(batches, start=(epoch - 1) * self.steps):
            rate = learning_rate(self.recipe, step, self.recipe.epochs * self.steps)
            total_loss += self.step(batch, rate, statistics)
            progress.advance()
        return {"loss": total_loss.item() / self.steps, "learning_rate": rate, **statistics.read()}

    def step(self, batch: Batch, rate: float, statistics: EpochStatistics) -> Tensor:
        """One update. Returns the loss, still on the device."""
        batch = self.method.prepare(batch)
        with autocast(self.precision, self.device):
            logits = self.model(batch.inputs)
        loss = self.method.objective(logits, batch, self.recipe.loss)
        self.updater.step(loss, rate)
        with autocast(self.precision, self.device):
            for part in self.method.parts.values():
                part.after_step(self.model, batch)
        statistics.add(logits, batch.labels)
        return loss.detach()

    @torch.no_grad()
    def validate(self, validation: BatchSource) -> dict[str, float]:
        self.model.eval()
        statistics = EpochStatistics(self.device)
        with autocast(self.precision, self.device):
            for batch in validation.in_order(self.recipe.batch_size):
                statistics.add(self.model(batch.inputs), batch.labels)
        return statistics.read()

    def _divergence(
        self, epoch: int, train: dict[str, float], unseen: dict[str, float]
    ) -> str | None:
        if not all(math.isfinite(value) for value in (*train.values(), *unseen.values())):
            return "the loss or the logits stopped being finite"
        chance = math.log(self.method.classes)
        if epoch == self.recipe.epochs and train["nll"] > EXPLODED_NLL_OVER_CHANCE * chance:
            return f"the training NLL ended at {train['nll']:.3g}, where guessing has {chance:.3g}"
        return None
