"""Projected error function regularisation, on the logits (Joo and Chung, section 5.2).

    penalty = λ · mean over the batch and directions θ of g(θᵀz)
    g(u) = u·erf(u/√2) + √(2/π)·exp(−u²/2)

g(u) is W₁ from the single point u to N(0, 1), so its mean bounds the sliced distance from above.
"""

import math
from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from calibrant.batches import Batch
from calibrant.config.base import BaseSettings
from calibrant.methods import Part
from calibrant.methods._projections import project

# exp(−u²/2) is below 1e-31 from here on, and CPUs take a slow path where it underflows.
NEGLIGIBLE_SQUARE = 144.0


class Settings(BaseSettings):
    coefficient: NonNegativeFloat
    projections: PositiveInt = 256
    reduction: Literal["sum", "mean"] = "mean"  # over the batch


class PER(Part):
    settings: Settings

    def penalty(self, logits: Tensor, batch: Batch) -> Tensor:
        scale = batch.size if self.settings.reduction == "sum" else 1
        distances = point_to_normal(project(logits, self.settings.projections))
        return self.settings.coefficient * scale * distances.mean()


def point_to_normal(u: Tensor) -> Tensor:
    """g(u), elementwise. g′(u) = erf(u/√2), so only the first factor carries a gradient."""
    fixed = u.detach()
    bell = torch.exp(-0.5 * fixed.square().clamp(max=NEGLIGIBLE_SQUARE))
    return u * torch.erf(fixed / math.sqrt(2)) + math.sqrt(2 / math.pi) * bell
