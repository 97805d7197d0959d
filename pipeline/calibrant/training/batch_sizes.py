"""How many samples go through a network at a time when it only predicts."""

from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")
# Below these, a batch costs mostly overhead. A CPU gains nothing from more images or texts.
LEAST_ON_A_GPU, LEAST_VECTORS, LEAST_OTHERS = 256, 256, 16


def prediction_batch_size(in_training: int, modality: str, device: torch.device) -> int:
    """`in_training` is how many samples one process trained on at a time."""
    if device.type == "cuda":
        return max(in_training, LEAST_ON_A_GPU)
    return max(in_training, LEAST_VECTORS if modality in ("point", "features") else LEAST_OTHERS)


def with_batches_that_fit(work: Callable[[int], Result], size: int) -> tuple[Result, int]:
    """Call `work` with a batch size, which is halved while the GPU runs out of memory.

    Returns its result, and the size that did fit.
    """
    while size > 1:
        try:
            return work(size), size
        except torch.OutOfMemoryError:
            size //= 2
    return work(size), size
