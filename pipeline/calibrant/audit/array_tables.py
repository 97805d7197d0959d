"""Predictions in `.npy` and `.npz` files."""

import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.raw_table import (
    SCORE_WORDS,
    RawTable,
    holds_scores,
    refuse_oversize,
    role_of,
    score_rank,
)
from calibrant.errors import CalibrantError
from calibrant.storage.npz import DAMAGE, read_header, read_npz
from calibrant.tables.labels import is_one_hot, pop_class_names


def array_table(path: Path, kind: str) -> RawTable:
    arrays = _load(path, kind)
    classes = pop_class_names(arrays)
    # Calibrant's own files say what their `logits` are.
    stated = str(arrays.get("kind", "")) if "format_version" in arrays else ""
    arrays = {key: array for key, array in arrays.items() if array.ndim}
    if arrays.keys() == {"arr_0", "arr_1"}:
        scores, labels = sorted(arrays.values(), key=lambda each: (-each.ndim, each.dtype.kind))
        arrays = {"arr_0": scores, "labels": labels}
    key = _scores_key(path, arrays)
    numbers = arrays.pop(key) if key is not None else None
    columns = {name: _column(array) for name, array in arrays.items() if role_of(name)}
    if numbers is not None and numbers.dtype.kind in "US":
        columns["label"], numbers = _column(numbers), None
    lengths = {name: len(each) for name, each in columns.items()}
    lengths = lengths if numbers is None else {str(key): len(numbers), **lengths}
    if len(set(lengths.values())) != 1:
        listed = ", ".join(f"{name} has {count:,} rows" for name, count in lengths.items())
        raise CalibrantError(f"{path}: {listed or 'no array holds predictions'}.")
    size = max(lengths.values())
    if not size:
        raise CalibrantError(f"{path} has no rows.")
    if numbers is None:
        numbers = np.empty((size, 0))
    if numbers.dtype.kind not in "biuf" or sum(side > 1 for side in numbers.shape[1:]) > 1:
        raise CalibrantError(
            f"{path}: the array is {numbers.dtype} of shape {numbers.shape}. It must hold numbers, "
            "in a row for each sample and a column for each class."
        )
    others = {**{name: [] for name in arrays}, **columns}
    hint = stated or key or ""
    return RawTable(path, numbers.reshape(size, -1), [], others, np.arange(size), hint, classes)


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
        if kind == "npy":
            with path.open("rb") as file:
                check(file)
            return {"": np.load(path, allow_pickle=False)}
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                with archive.open(member) as packed:
                    check(packed)
        return read_npz(path)
    except DAMAGE as error:
        raise CalibrantError(f"{path} is corrupt ({error}). Save it again.") from error


def _scores_key(path: Path, arrays: dict[str, NDArray[Any]]) -> str | None:
    wide = {key for key, each in arrays.items() if math.prod(each.shape[1:]) > 1}
    candidates = [
        key
        for key, each in arrays.items()
        if not role_of(key)
        or (
            role_of(key) == "predicted"
            and (key in wide or (each.dtype.kind == "f" and holds_scores(key, each[:100].ravel())))
        )
    ]
    best = min(map(score_rank, candidates), default=0)
    if best == len(SCORE_WORDS) and {"predicted", "confidence"} <= set(map(role_of, arrays)):
        return None
    candidates = [key for key in candidates if score_rank(key) == best]
    candidates = [key for key in candidates if key in wide] or candidates
    if len(candidates) > 1:
        raise CalibrantError(
            f"{path}: {' and '.join(candidates)} could each be the predictions. Save one set a "
            "file, as `logits` or `probabilities`, with its `labels`."
        )
    return candidates[0] if candidates else None


def _column(array: NDArray[Any]) -> list[Any]:
    rows = array.reshape(len(array), math.prod(array.shape[1:]))
    if rows.shape[1] > 1 and is_one_hot(rows):
        rows = rows.argmax(axis=1)[:, None]
    values: list[Any] = (rows[:, 0] if rows.shape[1] == 1 else rows).tolist()
    return values
