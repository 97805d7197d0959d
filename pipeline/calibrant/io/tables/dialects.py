"""Says how a text file separates and quotes its cells, and prepares single rows for Arrow."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

TAB, SPACES = "\t", " "
BOM = "\ufeff"  # It is left in the middle of files that were joined end to end.
BLANKS = " \t\f\xa0"
LONGEST_CELL = 1 << 24


@dataclass(frozen=True)
class Dialect:
    """The delimiter SPACES stands for any run of blanks."""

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
