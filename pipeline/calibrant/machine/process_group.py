"""The processes that train one run together, and the tensors that they exchange.

Usually there is one process. Every method here then does nothing, so the loop has no special case.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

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
        """All `count` rows, with a gradient for `own`, for a loss that needs the whole batch.

        Each process weighs its loss by its share of the rows, so the gradient is divided by that.
        """
        if self.size == 1:
            return own
        whole, span = self.assemble(own, count), self.span(count)
        # It has the value of `own`, and that gradient scaled up.
        scaled = own.detach() + (own - own.detach()) * (count / len(own))
        return torch.cat([whole[: span.start], scaled, whole[span.stop :]])

    def follow_first(self, tensors: Iterator[Tensor]) -> None:
        """Overwrite these tensors with the values that they have in the first process."""
        if self.size == 1:
            return
        for tensor in tensors:
            copy = tensor.contiguous()
            distributed.broadcast(copy, 0)
            tensor.copy_(copy)

    def first_unequal(self, tensors: dict[str, Tensor]) -> str | None:
        """The name of a tensor that differs between the processes by more than rounding."""
        if self.size == 1:
            return None
        values = (each.detach().double() for each in tensors.values())
        sums = torch.stack([torch.stack([each.sum(), each.abs().sum()]) for each in values])
        of_all = self.assemble(sums[None], self.size)  # (processes, tensors, 2)
        tolerance = ROUNDING * of_all[0, :, 1:]
        is_unequal = ((of_all - of_all[0]).abs() > tolerance).any(dim=2).any(dim=0)
        unequal = [name for name, flag in zip(tensors, is_unequal.tolist(), strict=True) if flag]
        return unequal[0] if unequal else None

    def leave(self) -> None:
        """End the group in all processes at once. NCCL can hang if one leaves much earlier."""
        if self.size > 1 and distributed.is_initialized():
            distributed.barrier()
            distributed.destroy_process_group()


SINGLE_PROCESS = ProcessGroup()


@contextmanager
def joined(device: torch.device) -> Iterator[ProcessGroup]:
    """Join the group of the processes that torchrun has started."""
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    group = ProcessGroup(rank, size)
    yield group
    group.leave()
