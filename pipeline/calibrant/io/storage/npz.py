"""Reads and writes `.npz` files a piece at a time, since NumPy only handles entire arrays."""

import math
import os
import shutil
import struct
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from calibrant.io.storage.atomic import atomically
from calibrant.io.storage.lazy_rows import Indices, LazyRows, fits_in_memory, in_pieces

DAMAGE = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error)
# A zip member's header has 26 bytes, and then the lengths of the two fields before the content.
LOCAL_HEADER = struct.Struct("<26xHH")


def write_npz(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write the arrays uncompressed, so that a row can later be read at its offset."""
    with atomically(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                if not isinstance(array, LazyRows):
                    npy.write_array(file, np.asarray(array, order="C"), allow_pickle=False)
                    continue
                header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
                npy.write_array_header_1_0(file, header)
                for piece in in_pieces(array):
                    file.write(piece.tobytes())


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Return an array's shape, whether its order is Fortran's, and its type."""
    if npy.read_magic(file) == (1, 0):
        return npy.read_array_header_1_0(file)
    return npy.read_array_header_2_0(file)


def read_npz(path: Path, lazy_from_dimensions: int | None = None) -> dict[str, Any]:
    """Return the arrays by name. A large one with that many dimensions or more stays on disk."""
    arrays: dict[str, NDArray[Any] | LazyRows] = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as file:
                shape, fortran, dtype = read_header(file)
                lazy = lazy_from_dimensions is not None and len(shape) >= lazy_from_dimensions
                name = member.filename.removesuffix(".npy")
                if fortran or dtype.hasobject or not lazy or fits_in_memory(member.file_size):
                    file.seek(0)
                    arrays[name] = npy.read_array(file, allow_pickle=False)
                else:
                    stored = _StoredRows(path, member, file, shape[1:], dtype)
                    arrays[name] = LazyRows(stored, np.arange(shape[0]), shape[1:], dtype)
    return arrays


class _StoredRows:
    """Reads by offset, not through a memory map, whose pages would count as the process's own."""

    def __init__(
        self,
        path: Path,
        member: zipfile.ZipInfo,
        content: IO[bytes],
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
    ) -> None:
        self._path, self._shape, self._dtype = path, shape, dtype
        if member.compress_type == zipfile.ZIP_STORED:
            self._descriptor = os.open(path, os.O_RDONLY)
            header = os.pread(self._descriptor, LOCAL_HEADER.size, member.header_offset)
            before = member.header_offset + LOCAL_HEADER.size + sum(LOCAL_HEADER.unpack(header))
            self._start = before + content.tell()
        else:
            with tempfile.TemporaryFile() as unpacked:
                shutil.copyfileobj(content, unpacked)
                self._descriptor, self._start = os.dup(unpacked.fileno()), 0
        weakref.finalize(self, os.close, self._descriptor)

    def __call__(self, rows: Indices) -> NDArray[Any]:
        size = math.prod(self._shape) * self._dtype.itemsize
        found = np.empty((len(rows), size), dtype=np.uint8)
        for into, row in zip(found, rows.tolist(), strict=True):
            if os.preadv(self._descriptor, [into.data], self._start + row * size) != size:
                raise OSError(f"{self._path} ends before its row {row}")
        return found.view(self._dtype).reshape(len(rows), *self._shape)
