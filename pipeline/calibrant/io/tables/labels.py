"""Parses labels as users save them: a whole number however it is spelt, or a class's name."""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import without_apostrophe

MOST_CLASSES = 100_000
LABEL_NAMES = ("label", "fine_label", "labels", "class", "category", "target", "targets", "y")
PREDICTED_NAMES = (
    *("pred_label", "predicted_label", "predicted", "prediction", "pred", "y_pred", "pred_labels"),
    *("predict", "predicted_class", "pred_class", "preds", "predictions", "prediction_label"),
    "y_hat",
)
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
DIGITS = re.compile(r"[0-9]{1,100}")
MISSING = re.compile(r"|nan|\\N|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
# These can be names, such as North America's. Among numbers they are not.
MAYBE_MISSING = re.compile(r"n/?a|null|none|[?-]", re.IGNORECASE)
CLASS_NAMES = ("classes", "classes_", "class_names", "target_names")
Label = int | str


def parse_label(cell: Any, place: str) -> Label:
    """Return a cell as a whole number or a name. `place` is for the error on anything else."""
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


def is_missing_label(cell: Any) -> bool:
    return cell is None or bool(MISSING.fullmatch(str(cell).strip()))


def check_for_missing(places: Mapping[Any, str]) -> list[str]:
    """Return a note on each label such as `NA` that may mean "missing". Among numbers, raise.

    `places` has the place of each distinct label's first row.
    """
    names = [label for label in places if isinstance(label, str)]
    suspects = [name for name in names if MAYBE_MISSING.fullmatch(name)]
    has_numbers = len(names) < len(places)
    if suspects and suspects == names and has_numbers:
        raise CalibrantError(
            f"{places[suspects[0]]}: the label is {suspects[0]!r}, and the others are numbers."
        )
    return [f"{places[name]}: the label {name!r} was taken for a class." for name in suspects]


def pop_class_names(arrays: dict[str, Any]) -> tuple[str, ...]:
    """Remove the array of class names from those of an `.npz` file, and return the names."""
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
