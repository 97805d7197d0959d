"""The processes that train one run together. Usually there is one, and nothing to share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress

import torch
from torch import Tensor, distributed

ROUNDING = 1e-4


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    def span(self, count: int) -> slice:
        """This process's share of `count` rows."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def total(self, value: Tensor) -> Tensor:
        """The sum over the processes, in place."""
        if self.size > 1:
            distributed.all_reduce(value)
        return value

    def assemble(self, own: Tensor, count: int) -> Tensor:
        """All `count` rows, from each process's `span` of them. It carries no gradient."""
        if self.size == 1:
            return own
        whole = own.new_zeros(count, *own.shape[1:])
        whole[self.span(count)] = own.detach()
        return self.total(whole)

    def gather(self, own: Tensor, count: int) -> Tensor:
        """As `assemble`, for a term of the loss that every process computes from all the rows.

        Each process weighs its loss by its share of the rows, so the gradient is divided by that.
        """
        if self.size == 1:
            return own
        whole, span = self.assemble(own, count), self.span(count)
        live = own.detach() + (own - own.detach()) * (count / len(own))
        return torch.cat([whole[: span.start], live, whole[span.stop :]])

    def follow_first(self, tensors: Iterator[Tensor]) -> None:
        """Give these the first process's values."""
        for tensor in tensors if self.size > 1 else ():
            distributed.broadcast(copy := tensor.contiguous(), 0)
            tensor.copy_(copy)

    def first_unequal(self, tensors: dict[str, Tensor]) -> str | None:
        """The name of one that differs between the processes by more than rounding."""
        if self.size == 1:
            return None
        values = (each.detach().double() for each in tensors.values())
        sums = torch.stack([torch.stack([each.sum(), each.abs().sum()]) for each in values])
        every = self.assemble(sums[None], self.size)
        apart = ((every - every[0]).abs() > ROUNDING * every[0, :, 1:]).any(dim=2).any(dim=0)
        return next(compress(tensors, apart.tolist()), None)

    def leave(self) -> None:
        """All together. NCCL can hang if one ends its part while another has long work to do."""
        if self.size > 1 and distributed.is_initialized():
            distributed.barrier()
            distributed.destroy_process_group()


SINGLE_PROCESS = ProcessGroup()


@contextmanager
def joined(device: torch.device) -> Iterator[ProcessGroup]:
    """Under torchrun: the group."""
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    yield (group := ProcessGroup(rank, size))
    group.leave()
