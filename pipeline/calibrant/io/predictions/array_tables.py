"""Loads predictions from `.npy`, `.npz` and safetensors files, taking each array for a column."""

import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from calibrant.errors import CalibrantError
from calibrant.io.predictions.raw_table import Column, RawTable, refuse_oversize
from calibrant.io.storage.npz import DAMAGE, read_header, read_npz
from calibrant.io.tables.labels import pop_class_names


def from_arrays(path: Path, kind: str) -> RawTable:
    arrays = _load(path, kind)
    whole_numbers = {key for key, each in arrays.items() if each.dtype.kind in "iu"}
    classes = pop_class_names(arrays)
    are_numbers = not whole_numbers <= arrays.keys()
    if "format_version" in arrays and "kind" in arrays:
        # Calibrant's own files say what their `logits` are.
        arrays[str(arrays["kind"])] = arrays.pop("logits")
    columns = [_column(path, key, each) for key, each in arrays.items() if each.ndim and each.size]
    if not columns:
        raise CalibrantError(f"{path} has no rows.")
    rows = range(max(each.size for each in columns))
    return RawTable(path, columns, rows, classes, classes_are_numbers=are_numbers)


def _column(path: Path, key: str, array: NDArray[Any]) -> Column:
    column = Column(key or "the array", "" if key.startswith("arr_") else key)
    rows = array.reshape(len(array), -1)
    rows = rows[:, 0] if rows.shape[1] == 1 else rows
    column.values = rows if array.dtype.kind in "biuf" else None
    if column.values is None or not (column.is_wide or column.has_fractions):
        column.cells = rows.tolist()
    if sum(side > 1 for side in array.shape[1:]) > 1:
        column.fault = (
            f"{path}: {column.title} has the shape {array.shape}, as for a prediction at each "
            "token or pixel. Reshape it to (samples, classes), and its labels to (samples,)."
        )
    return column


def _load(path: Path, kind: str) -> dict[str, NDArray[Any]]:
    """Sizes are read from the headers first, since a small file can unpack to any size."""

    def check(file: IO[bytes]) -> None:
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise CalibrantError(
                f"{path} holds Python objects, which only a pickle could load. Save plain arrays, "
                "such as numpy.asarray(labels, dtype=str)."
            )
        refuse_oversize(path, math.prod(shape[:1]), math.prod(shape[1:]))

    try:
        if kind == "safetensors":
            return load_file(path)
        if kind == "npy":
            with path.open("rb") as file:
                check(file)
            return {"": np.load(path, allow_pickle=False)}
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                with archive.open(member) as packed:
                    check(packed)
        return read_npz(path)
    except (*DAMAGE, SafetensorError) as error:
        raise CalibrantError(f"{path} is corrupt ({error}). Save it again.") from error
    except TypeError as error:
        raise CalibrantError(f"{path}: NumPy cannot read it ({error}). Save float32.") from error
