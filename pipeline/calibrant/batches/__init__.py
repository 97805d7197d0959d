"""Batch sources turn stored samples into batches on the device, for training and prediction.

They are the loop's only view of the data. Each modality has one file, which is found by its name.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from calibrant.config.recipe import Recipe
from calibrant.io.storage.samples import Samples
from calibrant.machine.process_group import SINGLE_PROCESS
from calibrant.plugins import find_class


@dataclass(frozen=True)
class Batch:
    """m samples on the device, ready for the backbone.

    `labels` is (m,). A method that mixes or smooths labels sets `soft_labels`, (m, K).

    With several processes or `recipe.accumulation`, a loss sees one piece of the batch. `size` is
    then still the whole batch's, and `gather` joins the logits of all the processes' pieces.
    """

    inputs: Any
    labels: Tensor
    soft_labels: Tensor | None = None
    whole_size: int | None = None
    gather: Callable[[Tensor], Tensor] = lambda logits: logits

    @property
    def size(self) -> int:
        return self.whole_size or len(self.labels)

    def piece(self, rows: slice | Tensor) -> "Batch":
        """These rows, as a batch that remembers the size of the whole."""
        if isinstance(self.inputs, dict):
            inputs = {name: tensor[rows] for name, tensor in self.inputs.items()}
        else:
            inputs = self.inputs[rows]
        soft = None if self.soft_labels is None else self.soft_labels[rows]
        return Batch(inputs, self.labels[rows], soft, self.size)

    @property
    def targets(self) -> Tensor:
        return self.labels if self.soft_labels is None else self.soft_labels

    def probabilities(self, classes: int) -> Tensor:
        """The targets as (m, K), whether they are soft or not."""
        if self.soft_labels is not None:
            return self.soft_labels
        return (self.labels[:, None] == torch.arange(classes, device=self.labels.device)).float()


class BatchSource(ABC):
    # The loop sets these two.
    group = SINGLE_PROCESS  # the processes that may share the work of making each batch
    epoch = 1  # the epoch that `shuffled` makes next

    def __init__(
        self, samples: Samples, preprocessing: dict[str, Any], device: torch.device
    ) -> None:
        self.size = len(samples)
        self.classes = len(samples.classes)
        self.preprocessing = preprocessing
        self.device = device
        if samples.labels is None:
            self.labels = torch.full((self.size,), -1, device=device)
        else:
            self.labels = torch.from_numpy(samples.labels).to(device)

    @staticmethod
    @abstractmethod
    def fit_preprocessing(train: Samples) -> dict[str, Any]:
        """What turns any sample into this model's input. It is saved with the model, as JSON."""

    @abstractmethod
    def in_order(self, batch_size: int) -> Iterator[Batch]:
        """Every sample once, without augmentation."""

    @abstractmethod
    def shuffled(self, recipe: Recipe, generator: torch.Generator) -> Iterator[Batch]:
        """One epoch: `steps` full, augmented batches, decided by `generator` alone."""

    def steps(self, batch_size: int) -> int:
        """The number of batches in an epoch. A last, small batch would upset batch norm."""
        return max(1, self.size // batch_size)


def source_class(modality: str) -> type[BatchSource]:
    found: type[BatchSource] = find_class(__name__, modality, BatchSource)
    return found
