"""Finds a text file's delimiter with `csv.Sniffer`, and whether its cells are quoted.

The sniffer knows nothing of titles, decimal commas or runs of spaces, so those are handled here.
"""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

from calibrant.io.tables.cells import as_number
from calibrant.io.tables.dialects import SPACES, TAB, Dialect
from calibrant.io.tables.formats import TextFile
from calibrant.io.tables.table import FEWEST_ROWS_SAMPLED, ROWS_SAMPLED

DELIMITERS = "\t;|,"  # in the order of preference, since a comma may be a decimal mark
CHARACTERS_SAMPLED = 1 << 16
NEARLY_ALL = 0.85
# A number with a decimal comma that fills a cell between semicolons or tabs, or a whole row.
DECIMAL_COMMA = re.compile(r"(?<![^;\t])[-+]?\d+,\d+(?:[eE][-+]?\d+)?(?![^;\t])")
LONE_FRACTION = re.compile(r"0,\d{2,}")
TWO_NUMBERS = re.compile(r"[-+\deE%]+\s+-?\d+")
# A cell in quotation marks, or a list in brackets. The delimiters in it separate no cells.
ENCLOSED = re.compile(r'(?<![^\s;|,])(?:"(?:[^"]++|"")*+(?:"|\Z)|\[[^][\n]*+\])(?![^\s;|,])')


def find_dialect(file: TextFile) -> Dialect:
    """Judge by the first rows, apart from comments. The upper half of them may be titles."""
    with file.open() as lines:
        start = [*lines.readlines(CHARACTERS_SAMPLED), *islice(lines, FEWEST_ROWS_SAMPLED)]
    rows = [row for row in re.split(r"[\r\n]", ENCLOSED.sub("_", "".join(start))) if row.strip()]
    rows = ([row for row in rows if not row.startswith("#")] or rows)[:ROWS_SAMPLED]
    delimiter, below_titles = _delimiter(rows), rows[len(rows) // 2 :]
    fractions = sum(bool(LONE_FRACTION.fullmatch(row)) for row in below_titles)
    if fractions > NEARLY_ALL * len(below_titles):
        delimiter = None
    if _has_spaced_columns(below_titles, delimiter):
        return Dialect(SPACES)
    return Dialect(delimiter) if delimiter not in (None, TAB) else tab_dialect(file)


def tab_dialect(file: TextFile) -> Dialect:
    """Return the dialect of TSV, which also serves a table of one column.

    Many programs write TSV without quoting, so a quotation mark there may be mere text.
    """
    with file.open() as lines:
        for line in lines:
            if '"' not in line:
                continue
            try:
                cells = Dialect(TAB).cells(line, lines)
            except csv.Error:
                return Dialect(TAB, has_quotes=False)
            # A mark that opens one text and closes a later one would swallow the rows between.
            tabs = [part.count(TAB) for part in TAB.join(cells).split("\n") if part.strip()]
            if len(tabs) > 1 and min(tabs) == max(tabs) >= max(len(cells) - 1, 1):
                return Dialect(TAB, has_quotes=False)
    return Dialect(TAB)


def _delimiter(rows: list[str]) -> str | None:
    """Return the delimiter that the rows have equally often, or else the one that most have."""
    rows = [DECIMAL_COMMA.sub("_", row) if re.search("[;\t]", row) else row for row in rows]
    # The sniffer takes apostrophes for quotation marks, so it is shown only the delimiters.
    outlines = [re.sub(f"[^{DELIMITERS}]+", "_", row) for row in rows]
    below_titles = outlines[len(outlines) // 2 :]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    for some in (outlines, below_titles):
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(some), DELIMITERS).delimiter
    for delimiter in DELIMITERS:
        if 2 * sum(delimiter in row for row in outlines) > len(outlines):
            return delimiter
    return None


def _has_spaced_columns(rows: list[str], delimiter: str | None) -> bool:
    """Whether spaces part these rows into columns, and not into the words of texts."""
    cut = [row.split() for row in rows]
    width = Counter(map(len, cut)).most_common(1)[0][0] if cut else 0
    usual = [words for words in cut if len(words) == width]
    if width < 2 or delimiter not in (None, ","):
        return False
    # Cut at its decimal commas, `0,5 0,3` would have a cell of two numbers.
    if delimiter and not any(map(TWO_NUMBERS.fullmatch, rows[-1].strip().split(","))):
        return False
    if any(word.endswith(",") or as_number(word) is None for word in usual[-1] if "," in word):
        return False
    columns = [set(column) for column in zip(*usual, strict=True)]
    of_numbers = sum(2 * sum(as_number(w) is not None for w in own) > len(own) for own in columns)
    if of_numbers and width <= of_numbers + 2:
        return of_numbers == width or 2 * len(usual) > len(cut)
    # Texts differ in length, unless they follow a pattern, and then most of their words are fixed.
    is_regular = len(usual) >= max(FEWEST_ROWS_SAMPLED // 2, NEARLY_ALL * len(cut))
    return is_regular and width > 3 and 2 * sum(len(own) > 1 for own in columns) > width
