"""Resizes a batch of images to the size that a model was made for.

It is done a batch at a time and not in the data, since CIFAR at 224 pixels would take 49 times the
memory.
"""

from torch import Tensor
from torch.nn.functional import interpolate


def resize(images: Tensor, size: tuple[int, int]) -> Tensor:
    """images: (m, C, H, W)."""
    if images.shape[2:] == size:
        return images
    resized: Tensor = interpolate(images, size, mode="bicubic", antialias=images.shape[2] > size[0])
    return resized
