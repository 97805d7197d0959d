"""Evidential deep learning (Sensoy et al., 2018). The run's coefficient is λ.

    α = softplus(z) + 1,   S = Σα
    loss = ψ(S) − ψ(α_y) + λ_t·KL(Dir(α̃) ‖ Dir(1)),   α̃ = α with α_y set to 1

λ_t rises linearly from 0 to λ over the first `ramp` of the run. It predicts α/S, and its own OOD
score is the vacuity K/S.
"""

import math
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.nn.functional import softplus

from calibrant.batches import Batch
from calibrant.config.base import BaseSettings
from calibrant.methods import Output, Part
from calibrant.models import Classifier


class Settings(BaseSettings):
    coefficient: NonNegativeFloat
    ramp: Annotated[float, Field(gt=0, le=1)] = 0.5


class LogConcentration(nn.Module):
    """z to log α. Its softmax is α/S, so the training curves show what the model predicts."""

    def forward(self, z: Tensor) -> Tensor:
        return softplus(z).log1p()


class Evidential(Part):
    settings: Settings

    def head(self, width: int, classes: int) -> nn.Module:
        return nn.Sequential(nn.Linear(width, classes), LogConcentration())

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        alpha, targets = logits.exp(), batch.probabilities(logits.shape[1])
        misfit = alpha.sum(dim=1).digamma() - (targets * alpha.digamma()).sum(dim=1)
        misleading = targets + (1 - targets) * alpha
        ramp = min(1.0, self.loop.step / (self.settings.ramp * self.loop.steps))
        return (misfit + ramp * self.settings.coefficient * from_flat(misleading)).mean()

    def predict(self, model: Classifier, inputs: Any, settings: Any) -> Output:
        log_alpha = model(inputs)
        vacuity = log_alpha.shape[1] / log_alpha.exp().sum(dim=1)
        return Output(
            log_alpha.log_softmax(dim=1), "log_probabilities", "vacuity", own_score=vacuity
        )


def from_flat(alpha: Tensor) -> Tensor:
    """KL(Dir(α) ‖ Dir(1, …, 1)) for each row of `alpha`, (m, K)."""
    total = alpha.sum(dim=1)
    normalisers = total.lgamma() - alpha.lgamma().sum(dim=1) - math.lgamma(alpha.shape[1])
    return normalisers + ((alpha - 1) * (alpha.digamma() - total.digamma()[:, None])).sum(dim=1)
