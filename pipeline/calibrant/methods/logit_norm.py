"""LogitNorm (Wei et al., 2022). The run's coefficient is the temperature τ.

    loss = cross-entropy(z / (τ·‖z‖₂))

The model predicts with z itself, whose scale nothing trains. So the plain row serves OOD
detection, and it is the `+ts` row whose probabilities mean something.
"""

from pydantic import PositiveFloat
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from calibrant.batches import Batch
from calibrant.config.base import BaseSettings
from calibrant.methods import Part


class Settings(BaseSettings):
    coefficient: PositiveFloat


class LogitNorm(Part):
    settings: Settings

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        unit = normalize(logits, dim=1, eps=1e-7)
        return cross_entropy(unit / self.settings.coefficient, batch.targets)
