"""Giving a batch the size that a model was made for."""

from torch import Tensor
from torch.nn.functional import interpolate


def resize(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Here and not in the data, where CIFAR at 224 pixels would take 49 times the memory."""
    if images.shape[2:] == size:
        return images
    resized: Tensor = interpolate(images, size, mode="bicubic", antialias=images.shape[2] > size[0])
    return resized
