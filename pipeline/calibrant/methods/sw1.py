"""The sliced Wasserstein distance from the logits to N(0, I) (Joo and Chung, equation 9).

    penalty = λ · m · mean over directions θ of W₁(the batch's θᵀz, N(0, 1))

The paper writes it without the batch size m, which is `reduction: mean`. Only the sum gives the
logit norms that the paper reports at its coefficients.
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


class Settings(BaseSettings):
    coefficient: NonNegativeFloat
    projections: PositiveInt = 256
    reduction: Literal["sum", "mean"] = "sum"  # over the batch


class SlicedWasserstein(Part):
    settings: Settings

    def penalty(self, logits: Tensor, batch: Batch) -> Tensor:
        scale = batch.size if self.settings.reduction == "sum" else 1
        distances = distance_to_normal(project(batch.gather(logits), self.settings.projections))
        return self.settings.coefficient * scale * distances.mean()


def distance_to_normal(samples: Tensor) -> Tensor:
    """The exact W₁ from each row's m samples to N(0, 1): (..., m) to (...).

    The i-th smallest sample uᵢ is matched with the normal's mass between its quantiles qᵢ₋₁ and
    qᵢ = Φ⁻¹(i/m). With cᵢ = clamp(uᵢ, qᵢ₋₁, qᵢ), integrating |uᵢ − x| over that mass gives

        uᵢ·(2Φ(cᵢ) − (2i − 1)/m) + 2φ(cᵢ) − φ(qᵢ₋₁) − φ(qᵢ).

    Its derivative in cᵢ is zero wherever cᵢ follows uᵢ, so cᵢ is detached.
    """
    count = samples.shape[-1]
    ordered = samples.sort(dim=-1).values
    levels = torch.arange(count + 1, device=samples.device, dtype=samples.dtype)
    # Dividing by a number may multiply by its reciprocal, and ndtri is NaN just above 1.
    levels = levels / levels[-1]
    quantiles = torch.special.ndtri(levels)
    lower, upper = quantiles[:-1], quantiles[1:]
    crossing = ordered.detach().clamp(lower, upper)
    slope = 2 * torch.special.ndtr(crossing) - (levels[:-1] + levels[1:])
    rest = 2 * _density(crossing) - (_density(lower) + _density(upper))
    distances: Tensor = (ordered * slope + rest).sum(dim=-1)
    return distances


def _density(x: Tensor) -> Tensor:
    return torch.exp(-0.5 * x.square()) / math.sqrt(2 * math.pi)
