"""Finds how a text file separates and quotes its cells, and cuts single rows in that way."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

from calibrant.io.tables.cells import as_number
from calibrant.io.tables.formats import TextFile
from calibrant.io.tables.table import ROWS_SAMPLED

TAB, SPACES = "\t", " "
DELIMITERS = "\t;|,"  # in the order of preference, since a comma may be a decimal mark
BOM = "\ufeff"  # It is left in the middle of files that were joined end to end.
BLANKS = " \t\f\xa0"
LONGEST_CELL = 1 << 24
CHARACTERS_SAMPLED = 1 << 16
FEWEST_ROWS_SAMPLED = 10
DECIMAL_COMMA = re.compile(r"(?<![^;\t])[-+]?\d+,\d+(?:[eE][-+]?\d+)?(?![^;\t])")
LONE_FRACTION = re.compile(r"0,\d{2,}")  # with a decimal comma
TWO_NUMBERS = re.compile(r"[-+\deE%]+\s+-?\d+")
# A cell in quotation marks, or a list in brackets. The delimiters in it separate no cells.
ENCLOSED = re.compile(r'(?<![^\s;|,])(?:"(?:[^"]++|"")*+(?:"|\Z)|\[[^][\n]*+\])(?![^\s;|,])')


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    has_quotes: bool = True

    @cached_property
    def plain_delimiter(self) -> str:
        return TAB if self.delimiter == SPACES else self.delimiter

    def plain_text(self, line: str, width: int) -> str | None:
        """Return a line as `width` cells between plain delimiters, or None if it needs `cells`.

        That is so for a comment, an empty or ragged row, and any but the simplest quoting.
        """
        text, delimiter = line.rstrip("\r\n"), self.plain_delimiter
        if self.delimiter == SPACES:
            text = TAB.join(text.split())
        elif delimiter != TAB and " " in text:
            if '"' not in text:
                text = text.replace(f"{delimiter} ", delimiter)
            if text.startswith(" ") or f"{delimiter} " in text:
                return None
        if '"' in text and not (self.has_quotes and self._simply_quoted.fullmatch(text)):
            return None
        is_a_sample = text.strip(f'{delimiter}{BLANKS}"') and not text.startswith(("#", BOM))
        return text if is_a_sample and text.count(delimiter) == width - 1 else None

    @cached_property
    def _simply_quoted(self) -> re.Pattern[str]:
        """Matches a line whose quotation marks enclose whole cells that hold no delimiter."""
        mark = self.plain_delimiter
        return re.compile(f'(?:[^"]*+(?<![^{mark}])"[^"{mark}]*+"(?![^{mark}]))*+[^"]*+')

    def cells(self, line: str, further_lines: Iterator[str]) -> list[str]:
        """Cut the row that begins with `line`. A cell in quotation marks may take further lines.

        Raises `csv.Error` if the quotation marks are not in order.
        """
        lines: Iterator[str] = chain([line], further_lines)
        if self.delimiter == SPACES:
            lines = iter([line.strip().replace(TAB, SPACES)])
        csv.field_size_limit(LONGEST_CELL)
        rows = csv.reader(
            lines,
            delimiter=self.delimiter,
            strict=True,
            skipinitialspace=self.delimiter != TAB,
            quoting=csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE,
        )
        return next(rows)


def find_dialect(file: TextFile) -> Dialect:
    with file.open() as lines:
        start = [*lines.readlines(CHARACTERS_SAMPLED), *islice(lines, FEWEST_ROWS_SAMPLED)]
    rows = [row for row in re.split(r"[\r\n]", ENCLOSED.sub("_", "".join(start))) if row.strip()]
    rows = ([row for row in rows if not row.startswith("#")] or rows)[:ROWS_SAMPLED]
    delimiter, below_titles = _delimiter(rows), rows[len(rows) // 2 :]
    fractions = sum(bool(LONE_FRACTION.fullmatch(row)) for row in below_titles)
    if fractions > 0.8 * len(below_titles):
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
    # The sniffer takes apostrophes for quotation marks, so it is shown only the delimiters.
    rows = [DECIMAL_COMMA.sub("_", row) if re.search("[;\t]", row) else row for row in rows]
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
    is_regular = len(usual) >= max(FEWEST_ROWS_SAMPLED // 2, 0.9 * len(cut))
    return is_regular and width > 3 and 2 * sum(len(own) > 1 for own in columns) > width
