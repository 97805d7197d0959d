"""Reads numbers that have thousands separators.

`25,000` alone may as well be 25 with a decimal comma, so the column's other cells decide.
"""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from calibrant.io.tables.cells import as_number, is_gap

OTHER = {",": ".", ".": ","}
LEAD = r"\s*[-+−]?[1-9]\d{0,2}"  # the digits before the first separator
# 25,000 or 25.000, whose mark may be either kind.
UNCLEAR = re.compile(LEAD + r"([.,])\d{3}[\s%]*")
# 1,250,000.5, 1.250,5 or 1 250.
GROUPED = re.compile(LEAD + r"([.,\s'’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?[\s%]*")
# -12.5 or 1e-3, as programs write numbers.
PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?")
# 0,5 or 12.75%, with one mark that is the decimal one.
FRACTION = re.compile(r"\s*[-+−]?\d*([.,])\d+(?:[eE][-+]?\d+)?[\s%]*")


def decimal_marks(cells: Iterable[Any]) -> set[str]:
    """Return the decimal marks that the cells prove: `0,5` a comma, and `1,000,000` a point."""
    found = set()
    for cell in {each for each in cells if isinstance(each, str)}:
        # Most cells cannot prove anything new, and are skipped to save time.
        points = cell.count(".")
        if "," not in cell and (points == 0 or (points == 1 and "." in found)):
            continue
        if UNCLEAR.fullmatch(cell):
            continue
        if match := FRACTION.fullmatch(cell):
            found.add(match[1])
        elif (match := GROUPED.fullmatch(cell)) and match[1] in OTHER:
            found.add(OTHER[match[1]])
    return found


def unclear_cells(cells: Iterable[Any], marks: set[str]) -> list[int]:
    """Return the places of cells such as `25,000`, if the decimal `marks` leave them ambiguous."""
    if len(marks) == 1:
        return []
    texts = ((at, cell) for at, cell in enumerate(cells) if isinstance(cell, str) and "," in cell)
    return [at for at, text in texts if UNCLEAR.fullmatch(text)]


def column_numbers(cells: Sequence[Any], marks: set[str]) -> list[float | None]:
    """Return each cell's `grouped_number`, or NaN for a gap. Plain numbers take a short cut."""
    types = set(map(type, cells))
    if types == {float}:
        return list(cells)
    if types != {str}:
        return [_number_or_nan(cell, marks) for cell in cells]
    distinct = set(cells)
    plain = set(filter(PLAIN.fullmatch, distinct)) if marks != {","} else set()
    others = {cell: _number_or_nan(cell, marks) for cell in distinct - plain}
    return [others[cell] if cell in others else float(cell) for cell in cells]


def grouped_number(cell: Any, marks: set[str]) -> float | None:
    """Return a cell's number. `25.000` is 25 unless the column's only decimal mark is a comma."""
    match = GROUPED.fullmatch(cell) if isinstance(cell, str) else None
    if match and (not UNCLEAR.fullmatch(cell) or marks == {OTHER[match[1]]}):
        return as_number(cell.replace(match[1], ""))
    return as_number(cell)


def _number_or_nan(cell: Any, marks: set[str]) -> float | None:
    return math.nan if is_gap(cell) else grouped_number(cell, marks)
