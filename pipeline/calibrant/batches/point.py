"""Batches of points, feature vectors or a table's rows. The whole set is held on the device."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from calibrant.batches import Batch, BatchSource
from calibrant.batches._columns import encode, fit_columns
from calibrant.config.recipe import Recipe
from calibrant.io.storage.samples import Samples


class PointBatches(BatchSource):
    """Yields standardised float32 inputs of shape (m, D)."""

    def __init__(
        self, samples: Samples, preprocessing: dict[str, Any], device: torch.device
    ) -> None:
        super().__init__(samples, preprocessing, device)
        mean, std = (torch.tensor(preprocessing[key]) for key in ("mean", "std"))
        inputs = encode(samples, preprocessing["columns"]) if samples.columns else samples.inputs
        self.points = ((torch.from_numpy(inputs) - mean) / std).to(device)

    @staticmethod
    def fit_preprocessing(train: Samples) -> dict[str, Any]:
        """A table is scaled by column. Points share one scale, which keeps their geometry."""
        if train.columns:
            columns = fit_columns(train)
            width = encode(train.take(np.arange(1)), columns).shape[1]
            return {"columns": columns, "mean": [0.0] * width, "std": 1.0}
        mean = train.inputs.mean(axis=0, dtype=float)
        spread = float((train.inputs - mean).std()) or 1.0
        return {"mean": mean.tolist(), "std": spread}

    def in_order(self, batch_size: int) -> Iterator[Batch]:
        return map(Batch, self.points.split(batch_size), self.labels.split(batch_size))

    def shuffled(self, recipe: Recipe, generator: torch.Generator) -> Iterator[Batch]:
        order = torch.randperm(self.size, generator=generator).to(self.device)
        for rows in order.split(recipe.batch_size)[: self.steps(recipe.batch_size)]:
            yield Batch(self.points[rows], self.labels[rows])
