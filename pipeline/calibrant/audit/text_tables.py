"""Predictions in CSV, TSV and `numpy.savetxt` text, with or without a header."""

import contextlib
import re
from array import array
from collections import Counter
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.audit.raw_table import RawTable, holds_scores, refuse_oversize, role_of
from calibrant.errors import CalibrantError
from calibrant.tables.formats import encoding_notes, text_encoding
from calibrant.tables.rows import DELIMITERS, SPACES, Row, delimited_rows, plain_name

ROWS_SAMPLED = 60
ROWS_FOR_A_HEADER = 10
TWO_NUMBERS = re.compile(r"\d+\s+-?\d+")


def text_table(path: Path) -> RawTable:
    encoding = text_encoding(path)
    rows = delimited_rows(path, encoding, _delimiter(path, encoding))
    sample = list(islice(rows, ROWS_SAMPLED))
    if all(_is_comment(cells) for _, cells in sample):
        raise CalibrantError(f"{path} has no rows.")
    width, numeric = _layout(sample)
    refuse_oversize(path, 1, width)
    start = _first_sample(sample, width, numeric)
    header = _header(sample[start - 1][1], width) if start else None
    notes = encoding_notes(path, encoding)
    notes += [
        f"{path}, row {number} was taken for a title."
        for number, _ in sample[: start - (header is not None)]
    ]
    if header and any(_is_number(name) for name in header):
        notes.append(f"{path}, row {sample[start - 1][0]} was taken for the header.")
    names = header or [""] * width
    below = [cells for _, cells in sample[start:] if len(cells) == width]
    columns = [
        at
        for at in numeric
        if not role_of(names[at])
        or holds_scores(names[at], [parse_number(r[at], "") for r in below if _is_number(r[at])])
    ]
    other_columns = sorted(set(range(width)) - set(columns))
    others: dict[int, list[Any]] = {at: [] for at in other_columns}
    numbers, row_numbers = array("d"), array("q")
    for number, cells in chain(sample[start:], rows):
        if _is_comment(cells) or (header and cells == sample[start - 1][1]):
            notes.append(f"{path}, row {number} is a comment or a header, not a sample.")
            continue
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        # A delimiter may end every row but the last.
        cells += [""] * (len(cells) == width - 1 and not names[-1] and width - 1 not in numeric)
        if len(cells) != width:
            raise CalibrantError(
                f"{path}, row {number} has {len(cells)} values, and the other rows {width}."
            )
        for at, values in others.items():
            values.append(cells[at])
        chosen = [cells[at] for at in columns] if others else cells
        try:
            numbers.extend(array("d", map(float, chosen)))
        except ValueError:
            numbers.extend(parse_number(cell, f"{path}, row {number}") for cell in chosen)
        row_numbers.append(number)
        refuse_oversize(path, len(row_numbers), width)
    if not row_numbers:
        raise CalibrantError(f"{path} has no rows.")
    named = [names[at] or f"column {at + 1}" for at in other_columns]
    if len(set(named)) < len(named):
        raise CalibrantError(f"{path} has two columns named {Counter(named).most_common(1)[0][0]}.")
    return RawTable(
        path,
        np.frombuffer(numbers).reshape(len(row_numbers), len(columns)),
        [names[at] for at in columns] if header else [],
        dict(zip(named, others.values(), strict=True)),
        np.array(row_numbers),
        hint=" ".join(names[at] for at in columns[-2:]),
        notes=notes,
    )


def parse_number(cell: Any, place: str) -> float:
    """With a decimal comma, a typographic minus or a per cent sign too."""
    text = str(cell).strip().replace(",", ".").replace("−", "-")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise CalibrantError(f"{place}: {cell!r:.40} is not a number.") from None


def _is_number(cell: str) -> bool:
    with contextlib.suppress(CalibrantError):
        parse_number(cell, "")
        return True
    return False


def _is_comment(cells: list[str]) -> bool:
    """Not a sample that begins with a spreadsheet's #DIV/0!, or with a text such as #ff0000."""
    first, *rest = cells
    alone = first[:2] in ("#", "# ") if not rest else not any(map(_is_number, rest))
    return first == "#" or (first.startswith("#") and alone)


def _layout(sample: list[Row]) -> tuple[int, list[int]]:
    """The usual number of cells, and the columns that usually hold numbers."""
    rows = [cells for _, cells in reversed(sample) if not _is_comment(cells)]
    with_numbers = [cells for cells in rows if any(map(_is_number, cells))]
    rows = with_numbers if len(with_numbers) * 4 > len(rows) else rows
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    usual = [cells for cells in rows if len(cells) == width][:10]
    numeric = [at for at in range(width) if 2 * sum(_is_number(r[at]) for r in usual) >= len(usual)]
    return width, numeric


def _delimiter(path: Path, encoding: str) -> str:
    """A comma comes last but for spaces, since it may be a decimal mark."""
    fault = None
    for delimiter in DELIMITERS:
        with contextlib.suppress(CalibrantError):
            sample = list(islice(delimited_rows(path, encoding, delimiter), ROWS_SAMPLED))
            width = _layout(sample)[0]
            top = sample[:ROWS_FOR_A_HEADER]
            if any(1 < len(cells) == width and _names_a_label(cells) for _, cells in top):
                return delimiter
    for delimiter in (*sorted(DELIMITERS, key=lambda each: each == ","), SPACES):
        try:
            sample = list(islice(delimited_rows(path, encoding, delimiter), ROWS_SAMPLED))
        except CalibrantError as error:
            fault = error
            continue
        width, numeric = _layout(sample)
        if width < 2:
            continue
        if delimiter == "," and any(TWO_NUMBERS.fullmatch(cell) for cell in sample[-1][1]):
            continue
        if delimiter != SPACES or (numeric and not (fault and len(numeric) < width - 2)):
            return delimiter
    if fault:
        raise fault
    return "\t"


def _first_sample(sample: list[Row], width: int, numeric: list[int]) -> int:
    """A row that is damaged must count as a sample, and be refused, not pass for a title."""
    # Above a plain header, though, a title may hold numbers, as "Epoch,3" does.
    for index, (_, cells) in enumerate(sample[:ROWS_FOR_A_HEADER] if numeric else []):
        if len(cells) != width or _is_comment(cells):
            continue
        numbers = [_is_number(cells[at]) for at in numeric]
        if _names_a_label(cells) or ("label" in map(role_of, cells) and not any(numbers)):
            return index + 1
        if index and all(numbers):
            break
    for index, (_, cells) in enumerate(sample):
        if _is_comment(cells):
            continue
        if len(cells) != width:
            if all(map(_is_number, cells)):
                return index
        elif (_names_a_label(cells) and numeric) or _numbers_the_classes(
            cells, numeric, sample[index + 1 :]
        ):
            return index + 1
        elif not numeric:
            return index + any(map(role_of, cells))
        elif any(_is_number(cells[at]) for at in numeric):
            return index
    return len(sample)


def _names_a_label(cells: list[str]) -> bool:
    return any(plain_name(cell) in ("label", "labels", "true_label", "y_true") for cell in cells)


def _numbers_the_classes(cells: list[str], numeric: list[int], below: list[Row]) -> bool:
    """As in `label,0,1,2`, or pandas' `,0,1,2`."""
    digits = [cell.strip() for cell in cells if _is_number(cell)]
    counts = any(digits == [str(n + first) for n in range(len(digits))] for first in (0, 1))
    if not digits or not counts:
        return False
    if any(role_of(c) == "label" for c in cells) or any(
        not _is_number(cells[at]) for at in numeric
    ):
        return True
    return len(digits) > 1 and any(re.search(r"\d[.,]\d", c) for _, row in below for c in row)


def _header(cells: list[str], width: int) -> list[str] | None:
    names = [cells[0].lstrip("# "), *(cell.strip() for cell in cells[1:])]
    if cells[0].strip() == "#" and len(names) > width:
        del names[0]
    # A comment may have as many words as there are columns by chance.
    is_prose = cells[0].strip() == "#" and not any(role_of(n) or n[-1:].isdigit() for n in names)
    if is_prose or 2 * sum(map(bool, names)) < width:
        return None
    if len(names) == width - 1 > 1:
        # R writes no name above the rows' own.
        names.insert(0, "index")
    return names if len(names) == width else None
