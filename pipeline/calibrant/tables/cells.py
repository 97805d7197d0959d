"""Names and numbers, however they are spelt."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

GAP = re.compile(r"|nan|nat|n/?a|#n/a|null|<na>|[?.-]", re.IGNORECASE)
TRUTH_VALUES = {"false": 0.0, "true": 1.0}
# A spreadsheet would run a cell that begins with one of these signs. After an apostrophe it is
# text.
FORMULA = re.compile(r"'*\s*[=+@-]")


def plain_name(name: str) -> str:
    """`True Label` and ` true-label` are one column, `true_label`."""
    return re.sub(r"[\s_.-]+", "_", name.casefold()).strip("_#\ufeff")


def name_in_words(name: str) -> str:
    """As `plain_name`, but `PatientID` is `patient_id` too."""
    return plain_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))


def find_column(header: Iterable[str], wanted: Iterable[str]) -> str | None:
    """The first of `wanted` that is there, as the header spells it."""
    names = list(header)
    for name in wanted:
        if found := [each for each in names if plain_name(each) == plain_name(name)]:
            return name if name in found else found[0]
    return None


def as_number(cell: Any) -> float | None:
    """With a decimal comma, a typographic minus or a per cent sign too."""
    text = str(cell).strip().replace(",", ".").replace("−", "-")
    try:
        if "_" in text:
            return None
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None


def category_name(cell: Any) -> str:
    """`Red` is `red`, 1.0 is 1, and a letter with an accent is the same however it is composed."""
    if (number := as_number(cell)) is not None:
        return f"{number:.15g}"
    return unicodedata.normalize("NFC", str(cell).strip().casefold())


def category_key(cell: Any) -> str:
    """What the spellings of one category share. Programs save `True` as 1 just as often."""
    name = category_name(cell)
    return {"false": "0", "-0": "0", "true": "1"}.get(name, name)


def as_inert_text(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run. `without_apostrophe` undoes it."""
    return f"'{text}" if FORMULA.match(text) and not re.fullmatch(r"-\d+", text) else text


def without_apostrophe(text: str) -> str:
    return text.removeprefix("'") if FORMULA.match(text) else text


def is_gap(cell: Any) -> bool:
    return cell is None or bool(GAP.fullmatch(str(cell).strip()))


def is_fraction(cell: Any) -> bool:
    return 0 < (as_number(cell) or 0) % 1 < 1
