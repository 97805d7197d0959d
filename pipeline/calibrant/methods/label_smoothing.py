"""Label smoothing (Szegedy et al., 2016). The run's coefficient is ε.

target = (1 − ε)·label + ε/K
"""

from typing import Annotated

from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from calibrant.batches import Batch
from calibrant.config.base import BaseSettings
from calibrant.methods import Part


class Settings(BaseSettings):
    coefficient: Annotated[float, Field(ge=0, lt=1)]


class LabelSmoothing(Part):
    settings: Settings

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return cross_entropy(logits, batch.targets, label_smoothing=self.settings.coefficient)
