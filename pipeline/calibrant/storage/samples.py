"""A set of samples: what `download` and `split` write, and `train` and `predict` read."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.storage.files import read_arrays, write_arrays


@dataclass(frozen=True)
class Samples:
    """Images are uint8 of shape (N, height, width, channels), and texts N objects of type str.

    Points are float32 of shape (N, D). An OOD set has no labels.
    """

    inputs: NDArray[Any]
    labels: NDArray[np.int64] | None = None
    classes: tuple[str, ...] = ()
    modality: str = "image"

    @classmethod
    def of_texts(
        cls,
        texts: list[str],
        labels: NDArray[np.int64] | None = None,
        classes: tuple[str, ...] = (),
    ) -> Self:
        return cls(np.array(texts, dtype=object), labels, classes, "text")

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
        arrays = {**vars(self), "classes": np.array(self.classes, dtype=str)}
        if self.modality == "text":
            # End to end, since NumPy would pad every text to the longest, or pickle them.
            encoded = [text.encode() for text in self.inputs]
            arrays["inputs"] = np.frombuffer(b"".join(encoded), dtype=np.uint8)
            arrays["offsets"] = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        write_arrays(path, arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = read_arrays(path)
        if arrays["modality"] == "text":
            joined, spans = arrays["inputs"].tobytes(), pairwise(arrays.pop("offsets"))
            arrays["inputs"] = np.array([joined[a:b].decode() for a, b in spans], dtype=object)
        return cls(**{**arrays, "classes": tuple(arrays["classes"].tolist())})
