"""Batches of points, feature vectors or a table's rows. The whole set is held on the device."""

from collections.abc import Iterator
from typing import Any

import torch

from calibrant.batches import Batch, BatchSource
from calibrant.config.recipe import Recipe
from calibrant.data.point_inputs import fit_points, standardised
from calibrant.io.storage.samples import Samples


class PointBatches(BatchSource):
    """Yields standardised float32 inputs of shape (m, D)."""

    def __init__(
        self, samples: Samples, preprocessing: dict[str, Any], device: torch.device
    ) -> None:
        super().__init__(samples, preprocessing, device)
        self.points = torch.from_numpy(standardised(samples, preprocessing)).to(device)

    @staticmethod
    def fit_preprocessing(train: Samples) -> dict[str, Any]:
        return fit_points(train)

    def in_order(self, batch_size: int) -> Iterator[Batch]:
        return map(Batch, self.points.split(batch_size), self.labels.split(batch_size))

    def shuffled(self, recipe: Recipe, generator: torch.Generator) -> Iterator[Batch]:
        order = torch.randperm(self.size, generator=generator).to(self.device)
        for rows in order.split(recipe.batch_size)[: self.steps(recipe.batch_size)]:
            yield Batch(self.points[rows], self.labels[rows])
