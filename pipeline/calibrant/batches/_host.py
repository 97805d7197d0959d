"""Makes batches of images on the host, for the two steps that a GPU cannot do.

These are reading images that do not fit in memory from disk, and RandAugment.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from calibrant.io.storage.lazy_rows import Indices
from calibrant.machine.process_group import ProcessGroup

MOST_LOADERS = 16


def host_batches(
    images: Any,
    rows: list[Indices],
    seeds: list[int],
    distort: Callable[..., Any] | None,
    group: ProcessGroup,
    device: torch.device,
) -> Iterator[Tensor]:
    """A batch (m, H, W, C) for each seed. Each process of the group makes its share of it."""

    class Shares(Dataset[Tensor]):
        def __len__(self) -> int:
            return len(seeds)

        def __getitem__(self, step: int) -> Tensor:
            span = group.span(len(rows[step]))
            pixels = np.asarray(images[rows[step][span]])
            if distort:
                pixels = distort(pixels, seeds[step] + span.start)
            return torch.from_numpy(pixels)

    # Beside a GPU the cores are idle, and work ahead. On a CPU they are busy with the model.
    loaders = min(torch.get_num_threads(), MOST_LOADERS) if device.type == "cuda" else 0
    shares = DataLoader(
        Shares(),
        batch_size=None,
        num_workers=loaders,
        multiprocessing_context="fork" if loaders else None,
        pin_memory=loaders > 0,
        # The loader would otherwise draw from the model's generator.
        generator=torch.Generator(),
    )
    for own, chosen in zip(shares, rows, strict=False):
        yield group.assemble(own.to(device, non_blocking=True), len(chosen))
