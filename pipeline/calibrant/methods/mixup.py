"""Mixup (Zhang et al., 2018). The run's coefficient is α.

    x = w·xᵢ + (1 − w)·xⱼ,   target = w·yᵢ + (1 − w)·yⱼ,   w ~ Beta(α, α), one a batch

The batch is already in random order, so each sample's partner is its neighbour.
"""

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from calibrant.batches import Batch
from calibrant.config.base import BaseSettings
from calibrant.methods import Part

MODALITY = "image"


class Settings(BaseSettings):
    coefficient: PositiveFloat


class Mixup(Part):
    settings: Settings

    def prepare(self, batch: Batch, classes: int) -> Batch:
        # Drawn on the host, from a seed that is itself drawn there: the device is not waited for.
        (seed,) = torch.randint(2**62, (1,)).tolist()
        alpha = self.settings.coefficient
        weight = float(np.random.default_rng(seed).beta(alpha, alpha))
        # The larger share goes to a sample's own label, which the training statistics use.
        partner_share = min(weight, 1 - weight)

        def mix(values: Tensor) -> Tensor:
            return values.lerp(values.roll(1, dims=0), partner_share)

        return Batch(mix(batch.inputs), batch.labels, mix(batch.probabilities(classes)))
