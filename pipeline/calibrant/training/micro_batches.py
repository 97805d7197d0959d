"""Splits a batch into micro-batches, whose gradients add up to that of the whole batch.

There is one for each process and each step of `recipe.accumulation`. With one process and no
accumulation, which is the usual case, the batch passes through unchanged.
"""

import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calibrant.batches import Batch
from calibrant.errors import CalibrantError
from calibrant.machine.process_group import ProcessGroup
from calibrant.models import Classifier
from calibrant.training.compiling import compiled_if_asked


class MicroBatches:
    def __init__(
        self,
        model: Classifier,
        group: ProcessGroup,
        accumulation: int,
        batch_size: int,
        device: torch.device,
    ) -> None:
        if group.size * accumulation > batch_size:
            raise CalibrantError(
                f"a batch of {batch_size} cannot be shared by {group.size} processes with "
                f"recipe.accumulation {accumulation}. Lower one of them."
            )
        self._group, self._accumulation, self._device = group, accumulation, device
        self._model: Any = model
        if group.size > 1:
            # Buffers are made equal once an epoch instead of at every step.
            # Later releases of PyTorch rename the option, and warn.
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                self._model = torch.nn.parallel.DistributedDataParallel(
                    model, broadcast_buffers=False
                )
        self._forward = compiled_if_asked(self._model)

    def of(self, batch: Batch) -> Iterator[tuple[Batch, float]]:
        """This process's pieces, each with its share of the batch.

        The processes exchange their gradients in the backward pass of the last.
        """
        if self._group.size == self._accumulation == 1:
            yield batch, 1.0
            return
        for turn in range(self._accumulation):
            together = batch.piece(ProcessGroup(turn, self._accumulation).span(batch.size))
            count = len(together.labels)
            own = together.piece(self._group.span(count))
            exchanges_later = self._group.size > 1 and turn + 1 < self._accumulation
            with self._model.no_sync() if exchanges_later else nullcontext():
                gather = partial(self._group.gather, count=count)
                yield replace(own, gather=gather), len(own.labels) / batch.size

    def start_epoch(self, seed: int, epoch: int) -> None:
        self._seeds = np.random.default_rng([seed, epoch, self._group.rank])

    def forward(self, inputs: Any) -> Tensor:
        if self._group.size == 1:
            return self._forward(inputs)
        # The processes draw the same directions and mixing weights, but not the same dropout.
        gpus = [self._device] if self._device.type == "cuda" else []
        with torch.random.fork_rng(devices=gpus):
            torch.manual_seed(self._seeds.integers(2**62))
            return self._forward(inputs)

    def weighted(self, loss: Tensor, share: float) -> Tensor:
        """The loss to differentiate, for a piece that is `share` of the batch."""
        if self._group.size == 1:
            return loss if share == 1 else share * loss
        # DDP averages over the processes, and waits for a gradient of every parameter, used or not.
        unused = 0 * torch.stack([each.sum() for each in self._model.parameters()]).sum()
        return self._group.size * share * loss + unused
