"""The interface that a user's table has, whatever its format.

A table is read as a stream, row by row or batch by batch, since it may not fit in memory.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

Row = tuple[int, list[Any]]  # the number that an editor would show for it, and its cells
Batch = tuple[Sequence[int], list[Any]]  # some rows' numbers, and their cells column by column
ROWS_AT_A_TIME = 256
ROWS_SAMPLED, FEWEST_ROWS_SAMPLED = 60, 10  # The fewer are enough if the rows are long.


class TextCells(Sequence[str]):
    """A batch's column of texts. It stays in Arrow's `array` until its cells are asked for."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, at: Any) -> Any:
        return self.array[at].to_pylist() if isinstance(at, slice) else self.array[at].as_py()

    def __iter__(self) -> Iterator[str]:
        # In parts, since a caller may want only the first cells.
        starts = range(0, len(self), ROWS_SAMPLED)
        return chain.from_iterable(self[start : start + ROWS_SAMPLED] for start in starts)


class Table:
    """A column without a name has "" in `header`. `notes` grow as the rows are read."""

    path: Path
    header: list[str]
    notes: list[str]

    @property
    def titles(self) -> list[str]:
        """What messages and options call the columns."""
        return [name or f"column {at + 1}" for at, name in enumerate(self.header)]

    def rows(self) -> Iterator[Row]:
        raise NotImplementedError

    def cells(self, columns: Iterable[int]) -> Iterator[Row]:
        """Yield each row with only the cells of these columns."""
        chosen = list(columns)
        return ((number, [row[at] for at in chosen]) for number, row in self.rows())

    def batches(self) -> Iterator[Batch]:
        rows = self.rows()
        while some := list(islice(rows, ROWS_AT_A_TIME)):
            numbers, cells = zip(*some, strict=True)
            yield numbers, list(zip(*cells, strict=True))

    def expect_numbers(self, columns: Iterable[int]) -> None:
        """Allow later batches to give these columns as arrays, which may be quicker to read."""

    def class_names(self, column: str) -> tuple[str, ...]:
        """Return the names that the file gives to a column's numbers, if its format has any."""
        return ()


def is_positional(title: str) -> bool:
    """Whether a title begins as those do that `Table.titles` makes up for unnamed columns."""
    return re.match(r"column \d", title) is not None
