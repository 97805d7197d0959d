"""Focal loss (Lin et al., 2017; for calibration, Mukhoti et al., 2020). The coefficient is γ.

loss = −(1 − p)^γ · log p,   p the probability of the label
"""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from calibrant.batches import Batch
from calibrant.config.base import BaseSettings
from calibrant.methods import Part


class Settings(BaseSettings):
    coefficient: NonNegativeFloat


class Focal(Part):
    settings: Settings

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        log_p = logits.log_softmax(dim=1)
        # For γ < 1 the power's slope is infinite at 0, which a certain prediction reaches.
        miss = (-log_p.expm1()).clamp(min=torch.finfo(log_p.dtype).eps)
        # Cross-entropy is linear in the log-probabilities, so soft labels weigh these terms too.
        terms = -(miss**self.settings.coefficient) * log_p
        if batch.soft_labels is not None:
            return (terms * batch.soft_labels).sum(dim=1).mean()
        return terms.gather(1, batch.labels[:, None]).mean()
