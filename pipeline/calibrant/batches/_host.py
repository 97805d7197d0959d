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

    class Shares(Dataset[_Share]):
        def __len__(self) -> int:
            return len(seeds)

        def __getitem__(self, step: int) -> _Share:
            span = group.span(len(rows[step]))
            pixels = np.asarray(images[rows[step][span]])
            if distort:
                pixels = distort(pixels, seeds[step] + span.start)
            return _Share(pixels)

    loaders = loader_count(device)
    shares = DataLoader(
        Shares(),
        batch_size=None,
        num_workers=loaders,
        multiprocessing_context="fork" if loaders else None,
        pin_memory=device.type == "cuda",
        # The loader would otherwise draw from the model's generator.
        generator=torch.Generator(),
    )
    for own, chosen in zip(shares, rows, strict=False):
        pixels = torch.as_tensor(own.pixels).to(device, non_blocking=True)
        yield group.assemble(pixels, len(chosen))


def loader_count(device: torch.device) -> int:
    """Beside a GPU the cores are idle, and work ahead. On a CPU they are busy with the model."""
    return min(torch.get_num_threads(), MOST_LOADERS) if device.type == "cuda" else 0


class _Share:
    """A loader's pixels, which reach this process as an array, through a pipe.

    A tensor would travel through /dev/shm. Where that is small, as Docker's 64 MB is, the loader
    fails in a background thread, and training waits for it for ever.
    """

    def __init__(self, pixels: Any) -> None:
        self.pixels = pixels

    def pin_memory(self) -> "_Share":
        return _Share(torch.from_numpy(self.pixels).pin_memory())
