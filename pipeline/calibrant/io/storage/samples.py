"""A set of samples: what `download` and `split` write, and `train` and `predict` read."""

import json
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.io.storage.files import read_arrays, write_arrays
from calibrant.io.storage.fingerprints import Fingerprint, fingerprint

ORIGIN = ("names", "is_validation", "groups", "related", "times")
BY_SAMPLE = ("inputs", "labels", *ORIGIN)
# No token but a run of blanks is nearly this long, so a text is cut there before it is tokenised.
CHARACTERS_A_TOKEN = 200
OFFSETS = {"inputs": "offsets", "names": "name_offsets"}


@dataclass(frozen=True)
class Samples:
    """Images are uint8 of shape (N, height, width, channels), and texts N objects of type str.

    Points are float32 of shape (N, D). An OOD set has no labels. Images that do not fit in
    memory are `LazyRows`. The rows of a table are points in float64, with `columns`: JSON of each
    column's categories, or of null for a column of numbers.

    A user's own set, as read, also has each sample's file or row in `names`, the samples of its own
    validation split in `is_validation`, in `notes` what was not read, and in `understood` how the
    rest was. Where a column names each sample's patient or shop, `groups` has a digest of that.
    Samples that were found to belong together share a number in `related`, and `times` rise with
    `data.time_column`.
    """

    inputs: Any
    labels: NDArray[np.int64] | None = None
    classes: tuple[str, ...] = ()
    modality: str = "image"
    names: NDArray[np.object_] | None = None
    is_validation: NDArray[np.bool_] | None = None
    notes: tuple[str, ...] = ()
    understood: tuple[str, ...] = ()
    columns: str | None = None
    groups: NDArray[np.int64] | None = None
    related: NDArray[np.int64] | None = None
    times: NDArray[np.float64] | None = None
    # The fingerprint of the file that these samples were loaded from. A changed copy has none.
    file: Fingerprint | None = field(default=None, init=False, compare=False)

    @classmethod
    def of_texts(
        cls,
        texts: list[str],
        labels: NDArray[np.int64] | None = None,
        classes: tuple[str, ...] = (),
    ) -> Self:
        # Half of an emoji, which JSON can hold, is no text to a tokenizer.
        valid = [text.encode(errors="replace").decode() if text else text for text in texts]
        return cls(np.array(valid, dtype=object), labels, classes, "text")

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def known_labels(self) -> NDArray[np.int64]:
        assert self.labels is not None, "this set has no labels"
        return self.labels

    @property
    def is_plane(self) -> bool:
        return (self.modality, self.inputs.shape[1:], self.columns) == ("point", (2,), None)

    def each_column(self) -> list[tuple[str, list[str] | None, NDArray[Any]]]:
        """Return each column of a table: its name, its categories if any, and its values."""
        described = json.loads(self.columns or "")
        return list(zip(described, described.values(), self.inputs.T, strict=True))

    def take(self, rows: NDArray[Any]) -> Self:
        arrays = {name: getattr(self, name) for name in BY_SAMPLE}
        return replace(self, **{k: v[rows] for k, v in arrays.items() if v is not None})

    def without_origin(self) -> Self:
        """Drop what training does not read, so that renaming a file retrains nothing."""
        origin: dict[str, Any] = dict.fromkeys(ORIGIN)
        return replace(self, **origin, notes=(), understood=())

    def save(self, path: Path) -> None:
        arrays = {**vars(self), "classes": np.array(self.classes, dtype=str)}
        arrays.pop("file", None)
        for name in ("notes", "understood"):
            arrays[name] = np.array(arrays[name], dtype=str) if arrays[name] else None
        for name, offsets in OFFSETS.items():
            if arrays[name] is not None and arrays[name].dtype == object:
                # End to end, since NumPy would pad every text to the longest, or pickle them.
                encoded = [text.encode(errors="replace") for text in arrays[name]]
                arrays[name] = np.frombuffer(b"".join(encoded), dtype=np.uint8)
                arrays[offsets] = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        write_arrays(path, arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        file, arrays = fingerprint(path), read_arrays(path)
        for name, offsets in OFFSETS.items():
            if offsets in arrays:
                joined, spans = arrays[name].tobytes(), pairwise(arrays.pop(offsets))
                arrays[name] = np.array([joined[a:b].decode() for a, b in spans], dtype=object)
        for name in arrays.keys() & {"classes", "notes", "understood"}:
            arrays[name] = tuple(arrays[name].tolist())
        samples = cls(**arrays)
        object.__setattr__(samples, "file", file)
        return samples
