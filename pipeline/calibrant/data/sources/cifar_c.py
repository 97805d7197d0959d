"""Reads the official CIFAR-10-C and CIFAR-100-C: NAME.npy beside labels.npy.

A file holds the test set five times over, from the mildest severity to the strongest.
"""

from pathlib import Path
from typing import Any

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.io.storage.lazy_rows import LazyRows
from calibrant.io.storage.npz import DAMAGE
from calibrant.io.storage.samples import Samples

SEVERITIES = 5


def read_cifar_c(file: Path, labels_file: Path, severity: int) -> Samples:
    """The labels are indices of CIFAR's classes, which are in alphabetical order."""
    images, labels = _mapped(file), _mapped(labels_file)
    if images.ndim != 4 or images.dtype != np.uint8 or not len(images) or len(images) % SEVERITIES:
        raise CalibrantError(
            f"{file} is {images.dtype} of shape {images.shape}. A file of CIFAR-C is uint8 of "
            "shape (5·N, height, width, channels). Save any other set as .npz, with x and y."
        )
    size = len(images) // SEVERITIES
    if labels.shape not in ((size,), (len(images),)) or labels.dtype.kind not in "iu":
        raise CalibrantError(
            f"{labels_file} is {labels.dtype} of shape {labels.shape}, and {file} needs "
            f"{len(images):,} whole numbers."
        )
    rows = (severity - 1) * size + np.arange(size)
    chosen = LazyRows(images.__getitem__, rows, images.shape[1:], images.dtype)
    return Samples(chosen, np.array(labels[rows % len(labels)], dtype=np.int64))


def _mapped(file: Path) -> Any:
    try:
        return np.lib.format.open_memmap(file, "r")
    except DAMAGE as error:
        raise CalibrantError(
            f"{file} is corrupt or cut short ({error}). Fetch it again."
        ) from error
