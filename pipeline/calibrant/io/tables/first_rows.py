"""Compares each of a text table's first rows with the others, to tell samples from names."""

import re
from collections import Counter
from dataclasses import dataclass

from calibrant.io.tables.cells import as_number, is_fraction, is_gap
from calibrant.io.tables.number_lists import listed_numbers

# The forms of codes and dates, of file names, and of sentences.
FORMS = [re.compile(each) for each in (r"\d", r"\w\.\w{2,4}$", r"\S( +\S+){3}")]


@dataclass
class Signs:
    """How many of a row's cells are of each kind."""

    names: int = 0  # words in a column of numbers
    new_words: int = 0  # words that occur only here, in a column whose other words recur
    values: int = 0  # words that recur in their column, and numbers such as it has
    alike: int = 0  # words of the form that all others in their column have


class FirstRows:
    """`width` is the rows' usual number of cells, and `numeric` lists the columns of numbers."""

    def __init__(self, rows: list[list[str]]) -> None:
        rows = [cells for cells in rows if not is_comment(cells)] or rows
        # The upper rows may be titles. Of equally common widths, the lowest row's is taken.
        self.width = Counter(map(len, reversed(rows[len(rows) // 3 :]))).most_common(1)[0][0]
        self._full = [cells for cells in rows if len(cells) == self.width]
        self.counts = [Counter(column) for column in zip(*self._full, strict=True)]
        self._lower = [
            [cell for cell in column if not is_gap(cell)]
            for column in zip(*self._full[len(self._full) // 2 :], strict=True)
        ]
        self.numeric = [
            at
            for at, own in enumerate(self._lower)
            if 0 < len(own) <= 2 * sum(map(_is_numeric, own))
        ]

    @property
    def has_fractions(self) -> bool:
        return any(is_fraction(cell) for column in self._lower for cell in column)

    @property
    def has_row_names(self) -> bool:
        """Whether the first column could name the rows, since none of its cells recurs."""
        return len(self.counts[0]) == len(self._full)

    def recurring_words(self, cells: list[str]) -> set[str]:
        """Return the words that other rows have in the same column. A header may be repeated."""
        # A header's names may differ from its row, as where that begins with `#`.
        copies = max(self._full.count(cells), 1)
        if self.width == 1 and 5 * copies > len(self._full):
            copies = 1
        recurring = [
            cell for cell, own in zip(cells, self.counts, strict=False) if own[cell] > copies
        ]
        return {cell for cell in recurring if not is_gap(cell) and as_number(cell) is None}

    def signs(self, cells: list[str]) -> Signs:
        signs, recurring, numeric = Signs(), self.recurring_words(cells), set(self.numeric)
        for at, (cell, column) in enumerate(zip(cells, self._lower, strict=False)):
            if is_gap(cell):
                continue
            if cell in recurring or is_fraction(cell) or listed_numbers(cell):
                signs.values += 1
            elif at not in numeric:
                signs.new_words += len(set(column)) < len(column)
                signs.alike += any(all(map(form.search, [cell, *column])) for form in FORMS)
            elif (number := as_number(cell)) is None:
                signs.names += 1
            else:
                numbers = numbers_in(column) or [number]
                signs.values += min(numbers) <= number <= max(numbers)
        return signs


def numbers_in(cells: list[str]) -> list[float]:
    return [number for number in map(as_number, cells) if number is not None]


def is_comment(cells: list[str]) -> bool:
    """Whether a row is a comment. One that begins with #DIV/0! or #ff0000 may be a sample."""
    first, *rest = cells
    is_marked = first.startswith(("# ", "##")) and not numbers_in(rest)
    return first == "#" or is_marked


def _is_numeric(cell: str) -> bool:
    return as_number(cell) is not None or listed_numbers(cell) is not None
