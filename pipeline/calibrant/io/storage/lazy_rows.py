"""An array whose rows are read when they are needed, for sets that do not fit in memory."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError

MEMORY_VARIABLE = "CALIBRANT_SET_MEMORY"
DEFAULT_MEGABYTES = 2048
BYTES_AT_A_TIME = 16 << 20
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class LazyRows:
    """Indexing chooses rows and reads nothing. `np.asarray` reads them."""

    read: Callable[[Indices], NDArray[Any]]
    rows: Indices
    row_shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), *self.row_shape

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | NDArray[Any]) -> "LazyRows":
        return replace(self, rows=self.rows[chosen])

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self.read(self.rows), dtype)

    def in_memory_if_small(self) -> "NDArray[Any] | LazyRows":
        return np.asarray(self) if fits_in_memory(self.nbytes) else self


def fits_in_memory(size: int) -> bool:
    text = os.environ.get(MEMORY_VARIABLE) or str(DEFAULT_MEGABYTES)
    if not text.isdecimal():
        raise CalibrantError(f"{MEMORY_VARIABLE}={text} is not a whole number of megabytes.")
    return size <= int(text) << 20


def in_pieces(array: NDArray[Any] | LazyRows) -> Iterator[NDArray[Any]]:
    """Yield the array's rows in consecutive pieces that are small enough to hold in memory."""
    step = max(1, BYTES_AT_A_TIME * len(array) // max(1, array.nbytes))
    for start in range(0, len(array), step):
        yield np.asarray(array[start : start + step])
