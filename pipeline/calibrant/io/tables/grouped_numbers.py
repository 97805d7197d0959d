"""Reads numbers that have thousands separators.

`25,000` alone may as well be 25 with a decimal comma, so the column's other cells decide.
"""

import re
from collections.abc import Iterable
from typing import Any

from calibrant.io.tables.cells import as_number

OTHER = {",": ".", ".": ","}
LEAD = r"\s*[-+−]?[1-9]\d{0,2}"
UNCLEAR = re.compile(LEAD + r"([.,])\d{3}[\s%]*")
GROUPED = re.compile(LEAD + r"([.,\s'’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?[\s%]*")
FRACTION = re.compile(r"\s*[-+−]?\d*([.,])\d+(?:[eE][-+]?\d+)?[\s%]*")


def decimal_marks(cells: Iterable[Any]) -> set[str]:
    """Return the decimal marks that the cells prove: `0,5` a comma, and `1,000,000` a point."""
    found = set()
    for cell in {each for each in cells if isinstance(each, str)}:
        if UNCLEAR.fullmatch(cell):
            continue
        if match := FRACTION.fullmatch(cell):
            found.add(match[1])
        elif (match := GROUPED.fullmatch(cell)) and match[1] in OTHER:
            found.add(OTHER[match[1]])
    return found


def is_unclear(cell: Any, marks: set[str]) -> bool:
    """Whether a cell such as `25,000` is ambiguous, given the decimal `marks` of its column."""
    return "," in str(cell) and len(marks) != 1 and bool(UNCLEAR.fullmatch(str(cell)))


def grouped_number(cell: Any, marks: set[str]) -> float | None:
    """Return a cell's number. `25.000` is 25 unless the column's only decimal mark is a comma."""
    match = GROUPED.fullmatch(cell) if isinstance(cell, str) else None
    if match and (not UNCLEAR.fullmatch(cell) or marks == {OTHER[match[1]]}):
        return as_number(cell.replace(match[1], ""))
    return as_number(cell)
