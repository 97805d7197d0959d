"""The L1 norm of the logits (Joo and Chung, section 5.1).

penalty = λ · mean over the batch of Σⱼ |zⱼ|
"""

from typing import Literal

from pydantic import NonNegativeFloat
from torch import Tensor

from calibrant.batches import Batch
from calibrant.config.base import BaseSettings
from calibrant.methods import Part


class Settings(BaseSettings):
    coefficient: NonNegativeFloat
    reduction: Literal["sum", "mean"] = "sum"  # over classes


class L1(Part):
    settings: Settings

    def penalty(self, logits: Tensor, batch: Batch) -> Tensor:
        scale = logits.shape[1] if self.settings.reduction == "sum" else 1
        return self.settings.coefficient * scale * logits.abs().mean()
