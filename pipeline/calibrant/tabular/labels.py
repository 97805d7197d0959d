"""A label as it was saved: a whole number however it is spelt, or a name."""

import math
import re
import unicodedata
from typing import Any

from calibrant.errors import CalibrantError

MOST_CLASSES = 100_000
LABEL_NAMES = ("label", "fine_label", "labels", "class", "category", "target", "targets", "y")
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
MISSING = ("", "nan", "#n/a")
Label = int | str


def parse_label(cell: Any, place: str) -> Label:
    value = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
    if isinstance(value, str):
        value = unicodedata.normalize("NFC", value.replace("\xa0", " ").strip())
        if NUMBER.fullmatch(value):
            value = float(value.replace(",", "."))
        elif value.lower() not in MISSING:
            return str(value)
    if isinstance(value, int | float) and math.isfinite(value) and value % 1 == 0:
        return int(value)
    raise CalibrantError(
        f"{place}: the label is {cell!r:.40}. It must be a class's name or a whole number."
    )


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
