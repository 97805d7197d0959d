"""SWA-Gaussian (Maddox et al., 2019): a Gaussian over the weights that training passes through.

Over the last `share` of the run the learning rate stays constant, and snapshots θᵢ of the weights
give their mean θ̄, their variance σ², and the latest R deviations D = θᵢ − θ̄ᵢ. A draw is

    θ = θ̄ + σ·z₁/√2 + Dᵀz₂/√(2(R − 1)),   z₁ and z₂ standard normal

After training it makes `passes` draws, measures the batch norm statistics of each, and stores
them in place of the Gaussian. It predicts the mean of their probabilities. The model's own weights
become θ̄, and those give the features that detectors read.
"""

import math
from itertools import islice
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor
from torch.func import functional_call
from torch.optim.swa_utils import update_bn

from calibrant.batches import Batch, BatchSource
from calibrant.config.base import BaseSettings
from calibrant.config.recipe import Recipe
from calibrant.methods import ExtraWork, Output, Part
from calibrant.methods._pooling import pool_passes
from calibrant.models import Classifier

MOMENTS = ("swag_mean", "swag_variance", "swag_deviations")


class Settings(BaseSettings):
    share: Annotated[float, Field(gt=0, le=1)] = 0.25
    rate_factor: PositiveFloat = 1.0  # times the rate that the recipe has reached by then
    rank: Annotated[int, Field(ge=2)] = 20
    passes: PositiveInt = 30
    norm_samples: PositiveInt = 5000  # the training samples that measure batch norm for a draw


class SWAG(Part):
    settings: Settings
    needs_the_last_epoch = True

    def before_training(self, model: Classifier, train: BatchSource) -> None:
        steps = self.loop.steps
        self._first_step = steps - math.ceil(self.settings.share * steps)
        # Once an epoch, as in the paper, or more often if the run is too short to fill D that way.
        spacing = (steps - self._first_step) // self.settings.rank
        spacing = max(1, min(spacing, self.loop.steps_an_epoch))
        self._snapshot_steps = range(steps - 1, self._first_step - 1, -spacing)[::-1]
        self._rank = min(self.settings.rank, len(self._snapshot_steps))
        weights = _as_vector(dict(model.named_parameters()))
        shapes = (weights.shape, weights.shape, (self._rank, len(weights)))
        for name, shape in zip(MOMENTS, shapes, strict=True):
            model.register_buffer(name, weights.new_zeros(shape))

    def step_rate(self, rate: float) -> float:
        if self.loop.step < self._first_step:
            return rate
        return self.settings.rate_factor * self.loop.scheduled_rate(max(0, self._first_step - 1))

    @torch.no_grad()
    def after_step(self, model: Classifier, batch: Batch) -> None:
        if self.loop.step not in self._snapshot_steps:
            return
        earlier = self._snapshot_steps.index(self.loop.step)
        mean, variance, deviations = map(model.get_buffer, MOMENTS)
        weights = _as_vector(dict(model.named_parameters()))
        # Welford's update. In float32, a mean of squares would round a small variance away.
        from_old_mean = weights - mean
        mean += from_old_mean / (earlier + 1)
        deviation = weights - mean
        variance += (from_old_mean * deviation - variance) / (earlier + 1)
        deviations[earlier % self._rank] = deviation

    @torch.no_grad()
    def after_training(self, model: Classifier, train: BatchSource) -> None:
        mean, variance, deviations = map(model.get_buffer, MOMENTS)
        # Seeded anew, so that a run that resumes after its last epoch draws the same.
        torch.manual_seed(self.loop.seed)
        draws = torch.empty(self.settings.passes, len(_as_vector(_drawn_tensors(model))))
        for row in draws:
            self._take_weights(model, draw(mean, variance, deviations), train)
            row.copy_(_as_vector(_drawn_tensors(model)).cpu())
        self._take_weights(model, mean, train)
        for name in MOMENTS:
            delattr(model, name)
        del variance, deviations  # The device may not hold them and the draws at once.
        model.register_buffer("swag_draws", draws.to(mean.device))

    def _take_weights(self, model: Classifier, weights: Tensor, train: BatchSource) -> None:
        parameters = dict(model.named_parameters())
        for name, tensor in _as_tensors(weights, parameters).items():
            parameters[name].copy_(tensor)
        # Shuffled, since a set may be sorted by class. Every draw sees the same batches.
        plain = Recipe(epochs=1, batch_size=max(2, self.loop.samples_at_a_time))
        batches = train.shuffled(plain, torch.Generator().manual_seed(self.loop.seed))
        count = math.ceil(self.settings.norm_samples / plain.batch_size)
        update_bn((batch.inputs for batch in islice(batches, count)), model)

    def predict(self, model: Classifier, inputs: Any, settings: Any) -> Output:
        layout, passes = _drawn_tensors(model), []
        for row in model.get_buffer("swag_draws"):
            passes.append(functional_call(model, _as_tensors(row, layout), (inputs,)))
        return pool_passes(torch.stack(passes))

    def extra_work(self, train_size: int, settings: Any) -> ExtraWork:
        passes, measured = self.settings.passes, min(train_size, self.settings.norm_samples)
        return ExtraWork(passes, (passes + 1) * measured, saved_copies=passes + 1)


def draw(mean: Tensor, variance: Tensor, deviations: Tensor) -> Tensor:
    """One θ, (P,). `deviations` is (R, P). The noise is drawn on the host, for any device."""
    rank = len(deviations)
    diagonal = variance.clamp(min=0).sqrt() * torch.randn(len(mean)).to(mean.device)
    low_rank = torch.randn(rank).to(mean.device) @ deviations / math.sqrt(max(1, rank - 1))
    return mean + (diagonal + low_rank) / math.sqrt(2)


def _drawn_tensors(model: Classifier) -> dict[str, Tensor]:
    """What differs from draw to draw: the parameters, and the statistics of batch norm."""
    tensors: dict[str, Tensor] = dict(model.named_parameters())
    for name, buffer in model.named_buffers():
        if name.endswith((".running_mean", ".running_var")):
            tensors[name] = buffer
    return tensors


def _as_vector(tensors: dict[str, Any]) -> Tensor:
    return torch.cat([each.detach().flatten() for each in tensors.values()])


def _as_tensors(vector: Tensor, layout: dict[str, Any]) -> dict[str, Tensor]:
    pieces = vector.split([each.numel() for each in layout.values()])
    return {
        name: piece.view(layout[name].shape) for name, piece in zip(layout, pieces, strict=True)
    }
