"""A set of samples: what `download` and `split` write, and `train` and `predict` read."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.storage.files import read_arrays, write_arrays


@dataclass(frozen=True)
class Samples:
    """Images are uint8 of shape (N, height, width, channels). An OOD set has no labels."""

    inputs: NDArray[Any]
    labels: NDArray[np.int64] | None = None
    classes: tuple[str, ...] = ()
    modality: str = "image"

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def known_labels(self) -> NDArray[np.int64]:
        assert self.labels is not None, "this set has no labels"
        return self.labels

    def take(self, rows: NDArray[Any]) -> Self:
        labels = None if self.labels is None else self.labels[rows]
        return replace(self, inputs=self.inputs[rows], labels=labels)

    def save(self, path: Path) -> None:
        write_arrays(path, {**vars(self), "classes": np.array(self.classes, dtype=str)})

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = read_arrays(path)
        return cls(**{**arrays, "classes": tuple(arrays["classes"].tolist())})
