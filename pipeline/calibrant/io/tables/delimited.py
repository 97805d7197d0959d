"""Reads CSV, TSV and `numpy.savetxt` text as people save it.

The first rows are cut with each delimiter in turn, and the one that gives the best columns wins.
Titles above the header, comments and repeated headers are passed over, with a note.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import as_number, is_fraction, plain_name
from calibrant.io.tables.formats import TextFile
from calibrant.io.tables.table import ROWS_SAMPLED, Row, Table
from calibrant.messages import summarize_names

SPACES = " "
# In the order of preference. A comma comes late, since it may be a decimal mark.
DELIMITERS = ("\t", ";", "|", ",", SPACES)
LONGEST_CELL = 1 << 24
WORDS_OF_A_LONG_TEXT = 1000
START_OF_A_CELL = 10_000  # characters, which are enough to tell a text from a name or a number
MOST_ROWS_ABOVE_HEADER = 30
TWO_NUMBERS = re.compile(r"\d+\s+-?\d+")


class DelimitedTable(Table):
    def __init__(self, path: Path, known: Collection[str], keeps_every_row: bool = False) -> None:
        self.path, self._file, self._keeps_every_row = path, TextFile(path), keeps_every_row
        layouts, names = [], set(map(plain_name, known))
        for delimiter in DELIMITERS:
            sample = list[Row]()
            # A stray quotation mark is reported when its row is read.
            with suppress(CalibrantError):
                sample.extend(islice(self._split(delimiter, delimiter != "\t"), ROWS_SAMPLED))
            layouts.append(_Layout(delimiter, sample, names))
        self._layout = layout = max(layouts, key=lambda each: each.merit)
        self._quotes = layout.delimiter != "\t" or self._is_quoted()
        if layout.delimiter == "\t" and self._quotes:
            sample = list(islice(self._split("\t", quotes=True), ROWS_SAMPLED))
            self._layout = layout = _Layout("\t", sample, names)
        if not layout.sample:
            raise CalibrantError(f"{path} has no rows.")
        self._start, header = layout.header
        self.header, self.notes = header or [""] * layout.width, self._file.notes
        above = layout.sample[: self._start - bool(header)]
        self.notes += [f"{path}, row {number} was taken for a title." for number, _ in above]
        if header and any(as_number(name) is not None for name in header):
            self.notes.append(
                f"{path}, row {layout.sample[len(above)][0]} was taken for the header."
            )

    def rows(self) -> Iterator[Row]:
        layout, width = self._layout, len(self.header)
        last, header = layout.sample[self._start - 1] if self._start else (0, None)
        empty: list[str] = []
        for number, cells in self._split(layout.delimiter, self._quotes, self._keeps_every_row):
            if number <= last:
                continue
            # Without a cell beside it, an empty line may have been an empty text.
            if width == 1 and self._keeps_every_row:
                yield from ((each, [""]) for each in range(last + 1, number))
            elif width == 1 and not layout.numeric:
                empty += (f"{self.path}, row {each}" for each in range(last + 1, number))
            last = number
            if not any(map(str.strip, cells)):
                # A line of blanks has no cells, unless the table has only one.
                if len(cells) > 1 or width == 1:
                    yield number, [""] * width
            elif cells == header or (cells[0][:1] == "#" and layout.numeric and _is_comment(cells)):
                self.notes.append(f"{self.path}, row {number} is a comment or a header, no sample.")
            else:
                yield number, cells if len(cells) == width else self._fitted(cells, number)
        if empty:
            self.notes.append(f"Not read (empty): {summarize_names(empty)}.")

    def _fitted(self, cells: list[str], number: int) -> list[Any]:
        """Pad or trim a row to the table's width, unless that could shift a column of numbers."""
        width, numeric = len(self.header), self._layout.numeric
        if len(cells) > width:
            fits = not "".join(cells[width:]).strip()
        else:
            fits = len(numeric) < 2 or (numeric[-1] < len(cells) and not self.header[-1])
        if not fits:
            cause = (
                f"{self.path}, row {number} has {len(cells)} cells, and the table {width} columns."
            )
            if len(cells) > width > len(numeric):
                cause += f" Put a text that holds {self._layout.delimiter!r} in quotation marks."
            error = CalibrantError(cause)
            if not self._keeps_every_row:
                raise error
            return [error] * width
        return [*cells, *[""] * width][:width]

    def _split(self, delimiter: str, quotes: bool, with_empty_cells: bool = False) -> Iterator[Row]:
        """Yield the rows, counted from 1, without empty lines or (by default) rows of blanks."""
        csv.field_size_limit(LONGEST_CELL)
        with self._file.open() as file:
            lines: Iterable[list[str]] = csv.reader(
                file,
                delimiter=delimiter,
                strict=True,
                skipinitialspace=delimiter != "\t",
                quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
            )
            if delimiter == SPACES:
                lines = map(_words, file)
            number = 0
            try:
                for number, cells in enumerate(lines, start=1):
                    if any(map(str.strip, cells)) or (with_empty_cells and cells):
                        yield number, cells
            except csv.Error as error:
                raise CalibrantError(
                    f"{self.path}, row {number + 1}: {error}. A cell with a quotation mark must be "
                    "in quotation marks, with the inner ones doubled."
                ) from error

    def _is_quoted(self) -> bool:
        """Many programs write TSV without quoting, so a quotation mark there may be mere text."""
        with self._file.open() as file:
            if not any('"' in line for line in file):
                return False
        try:
            quoted = sum(1 for _ in self._split("\t", quotes=True))
        except CalibrantError:
            return False
        # A mark that opens one text and closes a later one would swallow the rows between.
        widths = [len(row) for _, row in self._split("\t", quotes=False)]
        return len(widths) == quoted or len(set(widths)) > 1 or widths[0] == 1


@dataclass
class _Layout:
    """The first rows, as one delimiter cuts them."""

    delimiter: str
    sample: list[Row]
    known: set[str]

    def __post_init__(self) -> None:
        self.sample = [(n, [c[:START_OF_A_CELL] for c in cells]) for n, cells in self.sample]
        rows = [cells for _, cells in reversed(self.sample) if not _is_comment(cells)]
        with_numbers = [cells for cells in rows if any(map(_is_number, cells))]
        rows = with_numbers if len(with_numbers) * 4 > len(rows) else rows
        self.width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        self._usual = [cells for cells in rows if len(cells) == self.width]
        columns = enumerate(zip(*self._usual[:10], strict=True))
        self.numeric = [at for at, own in columns if 2 * sum(map(_is_number, own)) >= len(own)]

    @property
    def merit(self) -> tuple[int, bool]:
        """How many known names its header has, and whether it makes columns at all."""
        count, at = self._named_row
        if self.delimiter == SPACES:
            cuts = 1 < self.width <= len(self.numeric) + 2 and bool(self.numeric)
            return count if cuts else 0, cuts
        if count:
            return count, len(self.sample[at][1]) > 1
        cuts = self.width > 1 and not any(map(TWO_NUMBERS.fullmatch, self._usual[0]))
        return 0, cuts

    @property
    def header(self) -> tuple[int, list[str] | None]:
        """The index in `sample` of the first row of data, and the names above it, if any."""
        count, at = self._named_row
        start = at + 1 if count else self._first_sample()
        if not start:
            return 0, None
        cells = self.sample[start - 1][1]
        names = [cells[0].removeprefix("#").strip(), *map(str.strip, cells[1:])]
        if cells[0].strip() == "#" and len(names) > self.width:
            del names[0]
        if len(names) == self.width - 1 > 1 and any(row[-1].strip() for row in self._usual):
            # R writes no name above the rows' own.
            names = ["", *names] if self.numeric else names
        # A comment may have as many words as there are columns by chance.
        is_prose = cells[0].strip() == "#" and not any(name[-1:].isdigit() for name in names)
        is_complete = len(names) == self.width <= 2 * sum(map(bool, names))
        return start, names if count or (is_complete and not is_prose) else None

    @cached_property
    def _named_row(self) -> tuple[int, int]:
        """The most known names in a row above the samples, and the place of that row."""
        rows, best = [cells for _, cells in self.sample], (0, False, 0)
        for at, cells in enumerate(rows[:MOST_ROWS_ABOVE_HEADER]):
            if len(cells) == self.width > 1 and at and any(map(is_fraction, cells)):
                break
            # A word that recurs in its column is a value, such as `y` for yes.
            count = sum(
                plain_name(cell) in self.known
                and not any(row != cells and row[k : k + 1] == [cell] for row in rows)
                for k, cell in enumerate(cells)
            )
            is_title = self.numeric and len(cells) < self.width - 1
            if not (is_title or any(map(is_fraction, cells))):
                best = max(best, (count, len(cells) == self.width, -at))
        return best[0], -best[2]

    def _first_sample(self) -> int:
        """Find the first row of data. A damaged row counts as data, so that it is refused."""
        rows = [cells for _, cells in self.sample]
        full_rows = [at for at, c in enumerate(rows) if len(c) == self.width and not _is_comment(c)]
        if not self.numeric:
            # Above words, a header is the row whose cells occur nowhere else.
            columns = list(zip(*(rows[at] for at in full_rows), strict=True))
            is_header = self.width > 1 and all(own.count(own[0]) == 1 for own in columns)
            return full_rows[0] + is_header if full_rows else 0
        # Above a header of words, a title may hold numbers, as "Epoch,3" does.
        for at in full_rows[:MOST_ROWS_ABOVE_HEADER]:
            numbers = [_is_number(rows[at][column]) for column in self.numeric]
            if not any(numbers) and all(map(str.strip, rows[at][1:])) and len(numbers) > 1:
                return at + 1
            if all(numbers):
                break
        for at, cells in enumerate(rows):
            if at not in full_rows:
                if all(map(_is_number, cells)):
                    return at
            elif self._numbers_the_columns(cells, rows[at + 1 :]):
                return at + 1
            elif any(_is_number(cells[column]) for column in self.numeric):
                return at
        return len(rows)

    def _numbers_the_columns(self, cells: list[str], below: list[list[str]]) -> bool:
        """Whether this row is a header of numbers, such as pandas' `,0,1,2`."""
        digits = [cell.strip() for cell in cells if _is_number(cell)]
        has_words = not all(_is_number(cells[at]) for at in self.numeric)
        digits = sorted(digits, key=lambda each: (len(each), each)) if has_words else digits
        if not any(digits == [str(n + first) for n in range(len(digits) or 1)] for first in (0, 1)):
            return False
        return has_words or (len(digits) > 1 and any(is_fraction(c) for row in below for c in row))


def _words(line: str) -> list[str]:
    """Split a line at its spaces, except the rest of a long text, which is no row of numbers."""
    cells = line.split(maxsplit=WORDS_OF_A_LONG_TEXT)
    if len(cells) > WORDS_OF_A_LONG_TEXT:
        is_a_header = len({*cells}) == len(cells)
        if not (is_a_header or 2 * sum(map(_is_number, cells[:-1])) > len(cells)):
            return cells
        cells = line.split()
    return [cell.strip('"') for cell in cells]


def _is_number(cell: str) -> bool:
    return as_number(cell) is not None


def _is_comment(cells: list[str]) -> bool:
    """Whether a row is a comment. One that begins with #DIV/0! or #ff0000 may be a sample."""
    first, *rest = cells
    alone = first[:2] in ("#", "# ") if not rest else not any(map(_is_number, rest))
    return first == "#" or (first.startswith("#") and alone)
