"""Corruptions of images (Hendrycks and Dietterich, 2019): one file each, found by name.

A file defines `apply(images, severity, seed)`. Images are floats from 0 to 1 of shape
(N, H, W, C), and the severity is from 1 to 5. What it returns is clipped to that range.
"""

import importlib
import zlib
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from calibrant.io.storage.lazy_rows import Indices, LazyRows

Images = NDArray[np.float64]
Level = TypeVar("Level")
LARGEST_SMALL_SIDE = 64


def level(images: Images, severity: int, small: Sequence[Level], large: Sequence[Level]) -> Level:
    """The paper has one scale for CIFAR-C's small images, and another for ImageNet-C's."""
    return (small if max(images.shape[1:3]) <= LARGEST_SMALL_SIDE else large)[severity - 1]


def corrupted(images: Any, name: str, severity: int) -> LazyRows:
    """uint8 images, made as they are read. Each has its own seed, whichever others are read."""
    apply = importlib.import_module(f"{__name__}.{name}").apply

    def read(rows: Indices) -> NDArray[np.uint8]:
        found = np.array(images[rows])
        for image, row in zip(found, rows.tolist(), strict=True):
            seed = zlib.crc32(f"{name} {severity} {row}".encode())
            image[:] = (255 * apply(image[None] / 255, severity, seed)[0].clip(0, 1)).round()
        return found

    return LazyRows(read, np.arange(len(images)), images.shape[1:], np.dtype(np.uint8))
