"""Reads CSV, TSV and `numpy.savetxt` text as people save it, a batch of rows at a time.

Arrow parses the rows. It wants them all equally wide, and it lets a stray quotation mark swallow
the rows below, so a row that is not plain is first checked and written again in a plain form.
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.io.tables.delimiters import find_dialect, tab_dialect
from calibrant.io.tables.dialects import BOM, TAB, Dialect
from calibrant.io.tables.first_rows import is_comment
from calibrant.io.tables.formats import TextFile
from calibrant.io.tables.header import TableTop
from calibrant.io.tables.table import (
    FEWEST_ROWS_SAMPLED,
    ROWS_SAMPLED,
    Batch,
    Row,
    Table,
    TextCells,
)
from calibrant.io.tables.typed import as_floats
from calibrant.messages import summarize_names

ROWS_IN_A_BATCH, CHARACTERS_IN_A_BATCH = 1024, 16 << 20
MOST_CELLS_SAMPLED = 20_000
MOST_COMMENTS = 1000
START_OF_A_CELL = 100_000  # characters, which are enough to tell what a cell is
ROW_COUNT = re.compile(r"\(\d+ rows?( affected)?\)")  # as a database's client ends its output
OTHER_FORMATS = {
    "is in Weka's format ARFF": re.compile(r"@(relation|attribute)\s", re.IGNORECASE),
    "is in LIBSVM's sparse format": re.compile(r"[-+]?\d+( +\d+:[-+\d.eE]+){3,}\s*$"),
}
Line = tuple[int, str | CalibrantError]  # a row's number, and its plain form or its fault


class DelimitedTable(Table):
    def __init__(self, path: Path, known: Collection[str], keeps_every_row: bool = False) -> None:
        self.path, self._file, self._keeps_every_row = path, TextFile(path), keeps_every_row
        self._dialect = find_dialect(self._file)
        self._top = TableTop(path, self._first_rows(self._dialect), known)
        is_named = self._top.known_names and len(self._top.names) > 1
        if not is_named and self._dialect.delimiter != TAB:
            self._prefer_one_named_column(known)
        self.header, self.notes = self._top.names, self._file.notes + self._top.notes
        self._delimiter = self._dialect.plain_delimiter
        self._numeric: set[int] = set()

    def rows(self) -> Iterator[Row]:
        return self.cells(range(len(self.header)))

    def cells(self, columns: Iterable[int]) -> Iterator[Row]:
        chosen = list(columns)
        for numbers, batch in self.batches():
            for number, *cells in zip(numbers, *(batch[at] for at in chosen), strict=True):
                yield number, cells

    def batches(self) -> Iterator[Batch]:
        lines: list[Line] = []
        characters = 0
        try:
            for line in self._plain_lines():
                lines.append(line)
                characters += len(str(line[1]))
                if len(lines) == ROWS_IN_A_BATCH or characters > CHARACTERS_IN_A_BATCH:
                    yield self._parsed(lines)
                    lines, characters = [], 0
        except CalibrantError:
            # A caller that wants only the rows above a fault must get them.
            if lines:
                yield self._parsed(lines)
            raise
        if lines:
            yield self._parsed(lines)

    def expect_numbers(self, columns: Iterable[int]) -> None:
        self._numeric = set(columns)

    def _first_rows(self, dialect: Dialect) -> list[Row]:
        """Return the first rows that are not empty. Comments do not count towards their number."""
        rows, count = list[Row](), 0
        with self._file.open() as lines:
            for number, line in enumerate(lines, start=1):
                for cause, pattern in OTHER_FORMATS.items():
                    if count < 2 and pattern.match(line):
                        raise CalibrantError(f"{self.path} {cause}. Save it as CSV.")
                try:
                    cells = self._cut(dialect, number, line, lines)
                except CalibrantError:
                    if rows:
                        break  # The fault is reported when its row is read.
                    raise
                cells = [cell[:START_OF_A_CELL].strip().lstrip(BOM) for cell in cells]
                if any(cells):
                    rows.append((number, cells))
                    if not line.startswith(("#", "%")) or len(rows) > MOST_COMMENTS:
                        count += 1
                is_much = count >= FEWEST_ROWS_SAMPLED and count * len(cells) > MOST_CELLS_SAMPLED
                if count == ROWS_SAMPLED or is_much:
                    break
        if not rows:
            raise CalibrantError(f"{self.path} has no rows.")
        return rows

    def _prefer_one_named_column(self, known: Collection[str]) -> None:
        """Below a lone name such as `text`, commas and spaces belong to the cells."""
        if len(self._top.numeric) > 1 and len(self._top.names) > 2:
            return
        top = TableTop(self.path, self._first_rows(Dialect(TAB, has_quotes=False)), known)
        if top.known_names:
            self._dialect = tab_dialect(self._file)
            self._top = TableTop(self.path, self._first_rows(self._dialect), known)

    def _plain_lines(self) -> Iterator[Line]:
        """Yield the samples' rows, counted from 1, in the form that Arrow reads."""
        width, last, header_text = len(self.header), self._top.last_row, None
        empty = []
        with self._file.open() as lines:
            for number, line in enumerate(lines, start=1):
                text = self._dialect.plain_text(line, width)
                is_plain = text is not None and text != header_text
                cells = [] if is_plain else self._cut(self._dialect, number, line, lines)
                if number <= self._top.last_row:
                    header_text = text
                    continue
                if not is_plain and self._is_left_out(cells):
                    continue
                # Without a cell beside it, an empty line may have been an empty text.
                if width == 1 and self._keeps_every_row:
                    yield from ((each, "") for each in range(last + 1, number))
                elif width == 1 and not self._top.numeric:
                    empty += [f"{self.path}, row {each}" for each in range(last + 1, number)]
                last = number
                if is_plain:
                    yield number, str(text)
                elif self._is_header_or_comment(cells):
                    self.notes.append(
                        f"{self.path}, row {number} is a comment or a header, no sample."
                    )
                else:
                    yield number, self._rewritten(number, cells)
        if empty:
            self.notes.append(f"Not read (empty): {summarize_names(empty)}.")

    def _cut(self, dialect: Dialect, number: int, line: str, lines: Iterator[str]) -> list[str]:
        try:
            return dialect.cells(line, lines)
        except csv.Error as error:
            raise CalibrantError(
                f"{self.path}, row {number}: {error}. A cell with a quotation mark must be in "
                "quotation marks, with the inner ones doubled."
            ) from error

    def _is_left_out(self, cells: list[str]) -> bool:
        """Whether a row is empty and needs no answer. A line of blanks is at most one cell."""
        has_cells = len(cells) > 1 or len(cells) == len(self.header)
        return not (any(map(str.strip, cells)) or (self._keeps_every_row and has_cells))

    def _is_header_or_comment(self, cells: list[str]) -> bool:
        if [cell.strip().lstrip(BOM) for cell in cells] == self._top.header_cells:
            return True
        if len(cells) == 1 < len(self.header) and ROW_COUNT.fullmatch(cells[0].strip()):
            return True
        is_a_remark = cells[0].startswith("#") and len(cells) == 1 < len(self.header)
        return bool(self._top.numeric) and (is_a_remark or is_comment(cells))

    def _rewritten(self, number: int, cells: list[str]) -> str | CalibrantError:
        """Pad or trim a row to the table's width, unless that could shift a column of numbers."""
        width, numeric = len(self.header), self._top.numeric
        if not any(map(str.strip, cells)):
            cells = [""] * width
        if len(cells) >= width:
            fits = not "".join(cells[width:]).strip()
        else:
            ends_unnamed = any(self.header) and not self.header[-1]
            fits = len(numeric) < 2 or (ends_unnamed and numeric[-1] < len(cells))
        if fits:
            fitted = [*cells, *[""] * (width - len(cells))][:width]
            return self._delimiter.join('"' + cell.replace('"', '""') + '"' for cell in fitted)
        cause = f"{self.path}, row {number} has {len(cells)} cells, and the table {width} columns."
        if len(cells) > width > len(numeric):
            cause += f" Put a text that holds {self._dialect.delimiter!r} in quotation marks."
        if self._keeps_every_row:
            return CalibrantError(cause)
        raise CalibrantError(cause)

    def _parsed(self, lines: list[Line]) -> Batch:
        numbers, texts = zip(*lines, strict=True)
        faults = {at: text for at, text in enumerate(texts) if isinstance(text, CalibrantError)}
        content = "\n".join([*(text if isinstance(text, str) else "" for text in texts), ""])
        try:
            columns = self._columns(content.encode())
        except ValueError:
            # A gap or a decimal comma is no number to Arrow, so from here on all cells are texts.
            self._numeric = set()
            columns = self._columns(content.encode())
        if faults:
            columns = [[faults.get(at, cell) for at, cell in enumerate(own)] for own in columns]
        return numbers, columns

    def _columns(self, block: bytes) -> list[Any]:
        # Imported here because most stages read no table.
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        places = range(len(self.header))
        types = {str(at): pa.float64() if at in self._numeric else pa.string() for at in places}
        reading = arrow_csv.ReadOptions(column_names=list(types), block_size=len(block) + 1)
        reading.use_threads = False
        parsing = arrow_csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True)
        parsing.ignore_empty_lines = False
        converting = arrow_csv.ConvertOptions(column_types=types, null_values=[], check_utf8=False)
        table = arrow_csv.read_csv(pa.BufferReader(block), reading, parsing, converting)
        arrays = [each.chunk(0) for each in table.combine_chunks().columns]
        return [
            as_floats(arrays[at]) if at in self._numeric else TextCells(arrays[at]) for at in places
        ]
