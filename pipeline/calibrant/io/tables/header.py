"""Finds a text table's header, and the titles above it. It never passes over a sample."""

from collections.abc import Collection
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import as_number, is_gap, plain_name
from calibrant.io.tables.first_rows import FirstRows, Signs, is_comment, numbers_in
from calibrant.io.tables.table import Row

HIGHEST_POSITION = 99  # A declared number up to this, or up to the table's width, is no name.
ALSO_VALUES = {"y", "true"}  # known names that samples often hold
LONG_SERIES = 5  # So many numbers of a sample are seldom in order.


class TableTop:
    """The rows above a table's samples, of which `last_row` is the last, or 0 if there is none.

    `names` has "" for a column without a name, and `known_names` counts those that were expected.
    `header_cells` is the header as the file has it. `notes` say what was taken for what.
    """

    def __init__(self, path: Path, rows: list[Row], known: Collection[str]) -> None:
        self._known = set(map(plain_name, known))
        self._first = FirstRows([cells for _, cells in rows])
        self._width, self.numeric = self._first.width, self._first.numeric
        header = self._find_header(path, rows)
        if header:
            self.last_row, self.header_cells = header
            self.names = self._as_names(self.header_cells)
        else:
            samples = (number for number, cells in rows if not self._is_title(cells))
            self.last_row, self.header_cells = next(samples, rows[-1][0] + 1) - 1, []
            self.names = [""] * self._width
        self.known_names = self._count_known(self.names)
        titles = [row[0] for row in rows if row[0] <= self.last_row and row != header]
        self.notes = [f"{path}, row {number} was taken for a title." for number in titles]
        is_above_numbers = len(self.numeric) > 1 or (self.numeric and self._first.has_fractions)
        is_certain = (self.known_names or is_above_numbers) and not numbers_in(self.names)
        if header and not is_certain:
            self.notes.append(f"{path}, row {self.last_row} was taken for the header.")

    def _find_header(self, path: Path, rows: list[Row]) -> Row | None:
        """Of the possible headers above the first sample, return that with the most known names."""
        first_sample, full_rows, ranked = len(rows), 0, []
        for at, (number, cells) in enumerate(rows):
            names = self._as_names(cells)
            known = self._count_known(names)
            # Below full rows, one known word may be a sample's, unless it stands above numbers.
            is_clear = known > 1 or (self.numeric and not numbers_in(names))
            if (is_clear or full_rows < 2) and self._may_be_header(cells, names):
                # Of two rows of words, the upper is a title above numbers, and else the header.
                rank = (known, len(names) == self._width, at if self.numeric else -at)
                ranked.append((rank, (number, cells)))
            elif self._is_sample(cells):
                first_sample = at
                break
            full_rows += self._is_full(cells)
        if ranked:
            return max(ranked)[1]
        self._refuse_a_late_header(path, rows[first_sample:])
        return None

    def _refuse_a_late_header(self, path: Path, rows: list[Row]) -> None:
        """`rows` begin with a sample. A spreadsheet may have sorted the header in among them."""
        for number, cells in rows[1:]:
            is_named = not is_comment(cells) and not self._known.isdisjoint(map(plain_name, cells))
            if is_named and self._first.signs(cells).names == len(self.numeric) > 0:
                raise CalibrantError(
                    f"{path}, row {number} looks like the header, but row {rows[0][0]} "
                    "above it looks like a sample. Make the header the first row."
                )

    def _may_be_header(self, cells: list[str], names: list[str]) -> bool:
        known, numbers = self._count_known(names), numbers_in(names)
        if len(names) != self._width:
            # It may be the rows below that are at fault. They are then refused.
            is_title = is_comment(cells) or (self.numeric and len(names) < self._width - 1)
            return known > 0 and not (is_title or numbers)
        signs = self._first.signs(names)
        has_values = bool(self._first.recurring_words(cells))
        if has_values and signs.values >= known + signs.names + signs.new_words:
            return False
        if self._numbers_the_columns(names):
            return True
        if known and numbers:
            return self._names_columns_by_numbers(names, signs)
        if known:
            return True
        # A comment may have as many words as there are columns by chance.
        is_prose = cells[0] == "#" and not any(name[-1:].isdigit() for name in names)
        # A spreadsheet may save further columns, which have no name and hardly a cell.
        columns = zip(names, self._first.counts, strict=True)
        used = [name for name, own in columns if name or 2 * own[""] <= own.total()]
        is_filled = all(names[1:]) or 2 * sum(map(bool, used)) > max(len(used), 2)
        if is_prose or not is_filled:
            return False
        if self.numeric:
            return signs.names > signs.values
        are_unlike_values = not (signs.values or signs.alike)
        return self._width > 1 and (are_unlike_values or signs.new_words > 2 * signs.values + 1)

    def _names_columns_by_numbers(self, names: list[str], signs: Signs) -> bool:
        """Whether the numbers beside a known name are years, classes or wavelengths."""
        numbers = numbers_in(names)
        known = self._known.intersection(map(plain_name, names))
        if known <= ALSO_VALUES or len(set(numbers)) < len(numbers):
            return False
        if all(number.is_integer() for number in numbers):
            return len(numbers) > 1 or not signs.values
        return len(numbers) >= LONG_SERIES and numbers == sorted(numbers)

    def _numbers_the_columns(self, names: list[str]) -> bool:
        """Whether a row is a header that counts the columns, such as pandas' `,0,1,2`."""
        digits = [name for name in names if as_number(name) is not None]
        has_index = not names[0] and self._first.has_row_names
        has_names = has_index or self._first.signs(names).names > 0
        if has_names:
            digits.sort(key=lambda each: (len(each), each))
        from_0, from_1 = ([str(first + n) for n in range(len(digits))] for first in (0, 1))
        if len(digits) < 2:
            return names == ["", "0"] and has_index
        if digits not in (from_0, from_1):
            return False
        are_above_words = len(digits) == self._width > len(self.numeric)
        is_long_count = digits == from_0 and len(digits) >= LONG_SERIES
        return has_names or are_above_words or is_long_count or self._first.has_fractions

    def _is_sample(self, cells: list[str]) -> bool:
        """Whether a row is plainly a sample, as a title such as `Epoch,3` is not."""
        signs = self._first.signs(cells)
        return self._is_full(cells) and signs.values > 0 and not (signs.names or signs.new_words)

    def _is_full(self, cells: list[str]) -> bool:
        """Whether a row is no comment, has the table's width, and is filled for the most part."""
        return len(cells) == self._width < 2 * sum(map(bool, cells)) and not is_comment(cells)

    def _is_title(self, cells: list[str]) -> bool:
        """Without a header, a damaged first row counts as a sample, so that it is refused."""
        if is_comment(cells):
            return not self._first.recurring_words(cells)
        if len(numbers_in(cells)) == sum(map(bool, cells)):
            return False
        signs = self._first.signs(cells)
        if len(cells) != self._width:
            return len(cells) == 1 or signs.values <= signs.names + signs.new_words
        # A spreadsheet fills a title's row with empty cells.
        is_lone = self._width > 1 and not any(cells[1:])
        return is_lone and not (signs.values or is_gap(cells[0]))

    def _as_names(self, cells: list[str]) -> list[str]:
        """Return the columns' names, if this row is the header."""
        names = [cells[0].removeprefix("#").strip(), *cells[1:]]
        if cells[0] == "#" and len(names) > self._width:
            del names[0]
        while len(names) > self._width and not names[-1]:
            del names[-1]
        if len(names) == self._width - 1 > 1 and not is_comment(cells):
            if not any(self._first.counts[-1]):
                return [*names, ""]  # Each row ends with a delimiter.
            if self.numeric and self._first.has_row_names and not numbers_in(names):
                return ["", *names]  # R writes no name above the rows' own.
        return names

    def _count_known(self, names: list[str]) -> int:
        """Count the known names. A word that recurs in its column is a value, as `y` for yes is."""
        known = {name for name in names if plain_name(name) in self._known}
        highest = max(self._width, HIGHEST_POSITION)
        positions = {name for name in known if name.isdecimal() and int(name) <= highest}
        return len(known - positions - self._first.recurring_words(names))
