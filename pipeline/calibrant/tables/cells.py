"""Names and numbers, however they are spelt."""

import re
from collections.abc import Iterable
from typing import Any

GAP = re.compile(r"|nan|nat|n/?a|#n/a|null|<na>|[?.-]", re.IGNORECASE)


def plain_name(name: str) -> str:
    """`True Label` and ` true-label` are one column, `true_label`."""
    return re.sub(r"[\s_.-]+", "_", name.casefold()).strip("_#\ufeff")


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


def is_gap(cell: Any) -> bool:
    return cell is None or bool(GAP.fullmatch(str(cell).strip()))


def is_fraction(cell: Any) -> bool:
    return 0 < (as_number(cell) or 0) % 1 < 1
