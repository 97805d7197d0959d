"""Batches of a frozen backbone's features. The whole set is held on the device."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from calibrant.batches import Batch, BatchSource
from calibrant.config.recipe import Recipe
from calibrant.io.storage.lazy_rows import in_pieces
from calibrant.io.storage.samples import Samples


class FeatureBatches(BatchSource):
    """Yields float32 inputs of shape (m, width). Each batch is scaled, so the set is not copied."""

    def __init__(
        self, samples: Samples, preprocessing: dict[str, Any], device: torch.device
    ) -> None:
        super().__init__(samples, preprocessing, device)
        self._features = torch.from_numpy(samples.inputs).to(device)

    @staticmethod
    def fit_preprocessing(train: Samples) -> dict[str, Any]:
        """The features' width, and their root mean square, by which they are divided.

        One recipe then suits any backbone. There is no shift, so that directions are kept.
        """
        squares = sum(np.square(piece, dtype=float).sum() for piece in in_pieces(train.inputs))
        scale = float(np.sqrt(squares / train.inputs.size))
        return {"width": train.inputs.shape[1], "scale": scale or 1.0}

    def in_order(self, batch_size: int) -> Iterator[Batch]:
        return map(self._batch, torch.arange(self.size, device=self.device).split(batch_size))

    def shuffled(self, recipe: Recipe, generator: torch.Generator) -> Iterator[Batch]:
        order = torch.randperm(self.size, generator=generator).to(self.device)
        return map(self._batch, order.split(recipe.batch_size)[: self.steps(recipe.batch_size)])

    def _batch(self, rows: torch.Tensor) -> Batch:
        return Batch(self._features[rows] / self.preprocessing["scale"], self.labels[rows])
