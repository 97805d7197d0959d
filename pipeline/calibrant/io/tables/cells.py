"""Normalises the headers and cells of users' tables, which spell one thing in many ways."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

GAP = re.compile(r"|nan|nat|n/?a|#n/a|null|<na>|\\N|[?.-]", re.IGNORECASE)
TRUTH_VALUES = {"false": 0.0, "true": 1.0}
# A spreadsheet would run a cell that begins with one of these signs. After an apostrophe it is
# text.
FORMULA = re.compile(r"'*\s*[=+@-]")


def plain_name(name: str) -> str:
    """Return a column's name in one spelling: `True Label` and ` true-label` are `true_label`."""
    return re.sub(r"[\s_.-]+", "_", name.casefold()).strip("_#\ufeff")


def name_in_words(name: str) -> str:
    """Return the `plain_name`, with camel case split too: `PatientID` becomes `patient_id`."""
    return plain_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))


def find_column(header: Iterable[str], wanted: Iterable[str]) -> str | None:
    """Return the first of the `wanted` names that the header has, as the header spells it."""
    names = list(header)
    for name in wanted:
        if found := [each for each in names if plain_name(each) == plain_name(name)]:
            return name if name in found else found[0]
    return None


def as_number(cell: Any) -> float | None:
    """Return a cell's number, or None. It may have a decimal comma, a `−` or a per cent sign."""
    text = str(cell).strip().replace(",", ".").replace("−", "-")
    try:
        if "_" in text:
            return None
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None


def category_name(cell: Any) -> str:
    """Return a category in one spelling: `Red` is `red`, 1.0 is 1, and accents are composed."""
    if (number := as_number(cell)) is not None:
        return f"{number:.15g}"
    return unicodedata.normalize("NFC", str(cell).strip().casefold())


def category_key(cell: Any) -> str:
    """Return what all spellings of a category share. Programs save `True` as 1 just as often."""
    name = category_name(cell)
    return {"false": "0", "-0": "0", "true": "1"}.get(name, name)


def as_inert_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if FORMULA.match(text) and not re.fullmatch(r"-\d+", text) else text


def without_apostrophe(text: str) -> str:
    """Undo `as_inert_text`."""
    return text.removeprefix("'") if FORMULA.match(text) else text


def is_gap(cell: Any) -> bool:
    return cell is None or bool(GAP.fullmatch(str(cell).strip()))


def is_fraction(cell: Any) -> bool:
    return 0 < (as_number(cell) or 0) % 1 < 1
