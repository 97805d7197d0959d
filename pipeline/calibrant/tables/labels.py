"""A label as it was saved: a whole number however it is spelt, or a name."""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.tables.cells import without_apostrophe

MOST_CLASSES = 100_000
LABEL_NAMES = ("label", "fine_label", "labels", "class", "category", "target", "targets", "y")
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
DIGITS = re.compile(r"[0-9]{1,100}")
MISSING = re.compile(r"|nan|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
# These can be names, such as North America's. Among numbers they are not.
MAYBE_MISSING = re.compile(r"n/?a|null|none|[?-]", re.IGNORECASE)
CLASS_NAMES = ("classes", "class_names", "target_names")
Label = int | str


def parse_label(cell: Any, place: str) -> Label:
    value = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
    if isinstance(value, str):
        value = without_apostrophe(unicodedata.normalize("NFC", value.replace("\xa0", " ").strip()))
        if DIGITS.fullmatch(value):
            # Not through a float, in which long codes that differ would be equal.
            return int(value)
        if NUMBER.fullmatch(value):
            value = float(value.replace(",", "."))
        elif not MISSING.fullmatch(value):
            return str(value)
    if isinstance(value, int | float) and math.isfinite(value) and value % 1 == 0:
        return int(value)
    raise CalibrantError(
        f"{place}: the label is {cell!r:.40}. It must be a class's name or a whole number."
    )


def check_for_missing(places: Mapping[Any, str]) -> list[str]:
    """`places` has each distinct label's first place. Returns notes on those that may be none."""
    names = [label for label in places if isinstance(label, str)]
    odd = [name for name in names if MAYBE_MISSING.fullmatch(name)]
    if odd == names and 0 < len(names) < len(places):
        raise CalibrantError(
            f"{places[odd[0]]}: the label is {odd[0]!r}, and the others are numbers."
        )
    return [f"{places[name]}: the label {name!r} was taken for a class." for name in odd]


def pop_class_names(arrays: dict[str, Any]) -> tuple[str, ...]:
    """From the arrays of an `.npz` file."""
    for key, array in arrays.items():
        if key.lower() in CLASS_NAMES and len(array.shape) == 1:
            names = arrays.pop(key).tolist()
            return tuple(
                n.decode(errors="replace") if isinstance(n, bytes) else str(n) for n in names
            )
    return ()


def out_of_range(label: Label, classes: int, place: str) -> CalibrantError:
    return CalibrantError(
        f"{place}: the label is {label!r:.40}. It must be a class's index, a whole number from 0 "
        f"to {classes - 1}."
    )


def refuse_too_many(classes: int, source: object) -> None:
    if classes > MOST_CLASSES:
        raise CalibrantError(
            f"{source} has {classes:,} classes, over the limit of {MOST_CLASSES:,}."
        )


def is_one_hot(rows: NDArray[Any]) -> bool:
    return bool(np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all())
