"""The one training loop, for every method, model and kind of data.

It names no method: a method brings its own loss, head and hooks, and a batch source the data.
"""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calibrant.batches import Batch, BatchSource
from calibrant.config.recipe import Recipe
from calibrant.errors import CalibrantError
from calibrant.io.storage.model_folder import add_missing_buffers
from calibrant.io.storage.model_record import EpochRecord
from calibrant.machine.process_group import SINGLE_PROCESS, ProcessGroup
from calibrant.messages import wording
from calibrant.methods import Loop
from calibrant.methods._composed import Method
from calibrant.models import Classifier
from calibrant.training.best_epoch import BestEpoch, better_of
from calibrant.training.checkpoints import Checkpoints
from calibrant.training.micro_batches import MicroBatches
from calibrant.training.optimization import Updater
from calibrant.training.precision import autocast, resolve_precision
from calibrant.training.progress import Progress
from calibrant.training.schedule import learning_rate
from calibrant.training.statistics import EpochStatistics

# Clipping can keep a run that has blown up finite. A uniform guess has an NLL of log K.
EXPLODED_NLL_OVER_CHANCE = 10
# A batch with fewer numbers than this costs mostly overhead.
SMALL_BATCH_NUMBERS = 1 << 15


@dataclass
class Outcome:
    """`history` has an entry for each finished epoch. `diverged` says when and how, if it did.

    There is a `best` epoch only with `recipe.keep: best`.
    """

    history: list[EpochRecord] = field(default_factory=list)
    diverged: str | None = None
    seconds: float = 0.0
    best: BestEpoch | None = None


def seed_epoch(seed: int, epoch: int) -> torch.Generator:
    """Set all random state from (seed, epoch); epoch 0 is the model's initialisation.

    The generator returned is for the data alone, so at one seed every method sees the same
    batches, whatever it draws itself.
    """
    for_model, for_data = np.random.SeedSequence([seed, epoch]).generate_state(2).tolist()
    torch.manual_seed(for_model)
    return torch.Generator().manual_seed(for_data)


class Trainer:
    """Trains `model` in place. Creating it moves the model to the device of the batches.

    `most_steps` cuts each epoch short, for a trial.
    """

    def __init__(
        self,
        model: Classifier,
        method: Method,
        train: BatchSource,
        recipe: Recipe,
        seed: int,
        group: ProcessGroup = SINGLE_PROCESS,
        most_steps: int | None = None,
    ) -> None:
        self.model = model
        self.method = method
        self.train = train
        self.recipe = recipe
        self.seed = seed
        self.device = train.device
        whole_epoch = train.steps(recipe.batch_size)
        self.steps = min(whole_epoch, most_steps or whole_epoch)
        self.precision = resolve_precision(recipe.precision, self.device)
        model.place(self.device)
        at_a_time = max(1, recipe.batch_size // (recipe.accumulation * group.size))
        schedule = partial(learning_rate, recipe, total_steps=recipe.epochs * self.steps)
        self.loop = Loop(recipe, seed, self.steps, at_a_time, schedule)
        for part in method.parts.values():
            part.loop = self.loop
            part.before_training(model, train)
        self.group = train.group = group
        size = min(recipe.batch_size, train.size)
        self._micro_batches = MicroBatches(model, group, recipe.accumulation, size, self.device)
        self.updater = Updater(model, recipe, self.precision, self.device)
        self.loop.optimizer = self.updater.optimizer

    def resume(self, checkpoints: Checkpoints) -> Outcome:
        """Restore the last checkpoint, if there is one, and return the epochs that it holds."""
        state = checkpoints.load()
        if state is None:
            return Outcome()
        self._restore(state["model"])
        self.updater.load_state_dict(state["updater"])
        history = [EpochRecord(**epoch) for epoch in state["history"]]
        self.loop.step = len(history) * self.steps - 1
        best = BestEpoch(**state["best"]) if state.get("best") else None
        return Outcome(history, seconds=state["seconds"], best=best)

    def fit(
        self,
        validation: BatchSource,
        progress: Progress,
        so_far: Outcome | None = None,
        checkpoints: Checkpoints | None = None,
        on_epoch: Callable[[list[EpochRecord]], None] = lambda _: None,
    ) -> Outcome:
        """Train the epochs that `so_far` lacks, and stop early if the run diverges."""
        outcome = so_far or Outcome()
        keeps_the_best = self.recipe.keep == "best" and not self.method.needs_the_last_epoch
        started = time.perf_counter() - outcome.seconds
        for epoch in range(len(outcome.history) + 1, self.recipe.epochs + 1):
            train = self.run_epoch(epoch, progress)
            unseen = self.validate(validation)
            outcome.seconds = time.perf_counter() - started
            if cause := self._divergence(epoch, train, unseen):
                outcome.diverged = wording(f"in epoch {epoch}, {cause}")
                return outcome
            outcome.history.append(EpochRecord(epoch, train, unseen))
            on_epoch(outcome.history)
            if keeps_the_best and self.group.rank == 0:
                outcome.best = better_of(outcome.best, epoch, unseen["nll"], self.model)
            if checkpoints and self.group.rank == 0:
                checkpoints.save_if_due(lambda: self._state(outcome))
            self._report(progress, outcome.history[-1])
        # Only the first process saves its model, so only it runs the last hooks.
        self.group.leave()
        self.train.group = SINGLE_PROCESS
        if outcome.best:
            self._restore(outcome.best.weights)
        if self.group.rank == 0:
            for part in self.method.parts.values():
                part.after_training(self.model, self.train)
        outcome.seconds = time.perf_counter() - started
        return outcome

    def run_epoch(self, epoch: int, progress: Progress) -> dict[str, float]:
        """Train for one epoch, counted from 1. The statistics are of the batches as trained on."""
        self.model.train()
        statistics = EpochStatistics(self.device, self.group)
        total_loss = torch.zeros((), device=self.device)
        self._micro_batches.start_epoch(self.seed, epoch)
        self.train.epoch = epoch
        batches = self.train.shuffled(self.recipe, seed_epoch(self.seed, epoch))
        for step, batch in enumerate(islice(batches, self.steps), start=(epoch - 1) * self.steps):
            self.loop.step = step
            rate = self.method.step_rate(self.loop.scheduled_rate(step))
            total_loss += self.step(batch, rate, statistics)
            progress.move_to(step + 1)
        for part in self.method.parts.values():
            part.after_epoch(self.model)
        self.group.follow_first(self.model.buffers())
        if name := self.group.first_unequal(dict(self.model.named_parameters())):
            raise CalibrantError(
                f"the processes hold different values of {name}, so they do not train one model. "
                "A method must make its random draws for it by the end of `before_training`."
            )
        loss = self.group.total(total_loss).item() / self.steps
        return {"loss": loss, "learning_rate": rate, **statistics.read()}

    def step(self, batch: Batch, rate: float, statistics: EpochStatistics) -> Tensor:
        """One update. Returns this process's share of the loss, still on the device."""
        batch = self.method.prepare(batch)
        shares = []
        for piece, share in self._micro_batches.of(batch):
            with autocast(self.precision, self.device):
                logits = self._micro_batches.forward(piece.inputs)
            loss = self.method.objective(logits, piece, self.recipe.loss)
            self.updater.backward(self._micro_batches.weighted(loss, share))
            statistics.add(logits, piece.labels)
            shares.append(share * loss.detach())
        self.updater.step(rate)
        with autocast(self.precision, self.device):
            for part in self.method.parts.values():
                part.after_step(self.model, batch)
        return sum(shares[1:], shares[0])

    @torch.no_grad()
    def validate(self, validation: BatchSource) -> dict[str, float]:
        self.model.eval()
        statistics = EpochStatistics(self.device, self.group)
        size = self.loop.samples_at_a_time
        # Without gradients there is room for more, and tiny batches are all overhead.
        if shape := validation.preprocessing.get("shape"):
            size = max(size, min(8 * size, SMALL_BATCH_NUMBERS // math.prod(shape)))
        with autocast(self.precision, self.device):
            for batch in islice(validation.in_order(size), self.group.rank, None, self.group.size):
                statistics.add(self.model(batch.inputs), batch.labels)
        return statistics.read()

    def _restore(self, state: dict[str, Tensor]) -> None:
        if self.method.may_add_buffers:
            add_missing_buffers(self.model, state, self.device)
        self.model.load_state_dict(state)

    def _report(self, progress: Progress, last: EpochRecord) -> None:
        epoch = wording(f"epoch {last.epoch}/{self.recipe.epochs}")
        accuracy = wording(f"accuracy {last.validation['accuracy']:.3f}")
        validation = wording(f"validation NLL {last.validation['nll']:.3f} and {accuracy}")
        progress.report(
            wording(f"{epoch}, loss {last.train['loss']:.3f}, {validation}"),
            brief=f"{epoch}, {accuracy}",
        )

    def _state(self, outcome: Outcome) -> dict[str, Any]:
        return {
            "model": self.model.state_dict(),
            "updater": self.updater.state_dict(),
            "history": [asdict(epoch) for epoch in outcome.history],
            "seconds": outcome.seconds,
            "best": vars(outcome.best) if outcome.best else None,
        }

    def _divergence(
        self, epoch: int, train: dict[str, float], unseen: dict[str, float]
    ) -> str | None:
        """How the run has diverged, or None if it has not."""
        if not all(math.isfinite(value) for value in (*train.values(), *unseen.values())):
            return wording("the loss or the logits stopped being finite")
        chance = math.log(self.method.classes)
        if epoch == self.recipe.epochs and train["nll"] > EXPLODED_NLL_OVER_CHANCE * chance:
            return wording(
                f"the training NLL ended at {train['nll']:.3g}, where guessing has {chance:.3g}"
            )
        return None
