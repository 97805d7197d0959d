"""Reads SVHN's cropped digits from their official MATLAB files."""

from pathlib import Path

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples

CLASSES = tuple("0123456789")


def read_svhn(path: Path) -> Samples:
    """`X` is (32, 32, 3, N), and the label 10 means the digit 0."""
    from scipy.io import loadmat

    try:
        content = loadmat(path, variable_names=["X", "y"])
        images = content["X"].astype(np.uint8, casting="no").transpose(3, 0, 1, 2)
        labels = content["y"].reshape(len(images)).astype(np.int64)
    except Exception as error:  # SciPy's reader has no one error for a damaged file.
        raise CalibrantError(
            f"{path} is corrupt, or not a file of SVHN's cropped digits ({error!r}). "
            "Fetch it again."
        ) from error
    return Samples(np.ascontiguousarray(images), np.where(labels == 10, 0, labels), CLASSES)
