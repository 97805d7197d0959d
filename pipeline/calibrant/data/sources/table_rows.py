"""Converts a table's rows of numbers and categories into one array.

A category is stored as its place in its column's list, and a gap as NaN. Nothing is scaled or
filled here: that is learned from the training rows alone, in `data/point_inputs.py`.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from calibrant.data.sources.input_columns import InputColumn, names_an_id
from calibrant.data.sources.records import ReadOptions, Record
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples
from calibrant.io.tables.cells import TRUTH_VALUES, category_key, category_name, is_gap, plain_name
from calibrant.io.tables.grouped_numbers import column_numbers, decimal_marks, unclear_cells
from calibrant.io.tables.table import is_positional
from calibrant.messages import nearest, summarize_names

MOST_QUESTIONS = 5
MOST_COLUMNS = 10_000
Columns = dict[str, list[str] | None]  # each one's categories, or None for numbers
Values = tuple[list[str] | None, Any]  # a column's categories likewise, and its array


def as_array(
    records: Sequence[Record], options: ReadOptions, left_out: Mapping[str, str] | None = None
) -> Samples:
    """Return the rows as samples. `left_out` has columns known to be no input, and why.

    If `options.columns` has the columns of a study's data, exactly those are read, as they were.
    """
    if len(records[0].value.titles) > MOST_COLUMNS:
        raise CalibrantError(f"{records[0].place} has over {MOST_COLUMNS:,} columns, the limit.")
    unused: list[str] = []
    if options.columns:
        found = _known_columns(records, options.columns)
    else:
        found, unused = _new_columns(records, options, left_out or {})
    columns = {title: categories for title, (categories, _) in found.items()}
    inputs = np.column_stack([values for _, values in found.values()])
    understood = _how_it_was_read(columns, unused)
    return Samples(inputs, modality="point", columns=json.dumps(columns), understood=understood)


def _known_columns(records: Sequence[Record], columns: Columns) -> dict[str, Values]:
    places, found = _Places(records, columns), dict[str, Values]()
    for title, categories in columns.items():
        cells = places.cells(title)
        if categories is not None:
            found[title] = coded(cells)
            continue
        marks = decimal_marks(cells) or places.decimal_marks
        numbers = known_numbers(cells, marks)
        found[title] = (
            None,
            _checked(numbers, number_faults(numbers, cells, marks, title, places.place)),
        )
    return found


def _new_columns(
    records: Sequence[Record], options: ReadOptions, left_out: Mapping[str, str]
) -> tuple[dict[str, Values], list[str]]:
    """Return the columns that are inputs, and a description of each of the others."""
    titles = records[0].value.titles
    places, found = _Places(records, titles), dict[str, Values]()
    unused, questions = [], []
    for title in titles:
        if why := "ignored" if options.lists("ignore_columns", title) else left_out.get(title):
            unused.append(f"{title} ({why})")
            continue
        if not places.is_in_every_file(title) and names_an_id(title, titles):
            unused.append(f"{title} (an id)")
            continue
        cells = places.cells(title, may_be_ignored=options.is_the_data)
        marks = decimal_marks(cells) or places.decimal_marks
        numbers = column_numbers(cells, marks)
        column = InputColumn(title, cells, numbers, records, options)
        if why := column.why_unused():
            unused.append(f"{title} ({why})")
        elif question := column.question():
            questions.append(question)
        elif column.is_category:
            found[title] = coded(cells)
        else:
            is_open = options.is_the_data and not options.lists("number_columns", title)
            advice = f" Or say what the column is. {column.answers()}" if is_open else ""
            faults = number_faults(numbers, cells, marks, title, places.place, advice)
            found[title] = None, _checked(numbers, faults)
    if questions:
        raise CalibrantError(f"{records[0].file}: " + "\nAlso, ".join(questions[:MOST_QUESTIONS]))
    if not found:
        listed = f" Not used: {summarize_names(unused)}." if unused else ""
        raise CalibrantError(f"{records[0].file}: no column is left to learn from.{listed}")
    return found, unused


def _how_it_was_read(columns: Columns, unused: list[str]) -> tuple[str, ...]:
    numbers = [name for name, own in columns.items() if own is None]
    categories = [f"{name} ({len(own)})" for name, own in columns.items() if own is not None]
    kinds = {"Numbers": numbers, "Not used": unused, "Categories": categories}
    return tuple(f"{kind}: {summarize_names(names, 40)}" for kind, names in kinds.items() if names)


def places_by_name(titles: Sequence[str]) -> dict[str, int]:
    """Each column's place, by its title and by the `plain_name` of that."""
    plain = {plain_name(title): at for at, title in enumerate(titles)}
    return plain | {title: at for at, title in enumerate(titles)}


def missing_column(
    file: str,
    title: str,
    titles: Sequence[str],
    wanted: Iterable[str],
    may_be_ignored: bool = False,
) -> CalibrantError:
    """The error for a file whose `titles` lack one of the `wanted` columns."""
    taken = set(map(plain_name, wanted))
    spare = [each for each in titles if plain_name(each) not in taken]
    advice = nearest(title, spare) if spare else "Add it; its cells may be empty."
    if all(map(is_positional, titles)):
        advice = "Add a first row that names the columns."
    if may_be_ignored:
        advice += " Or list the column in data.ignore_columns."
    return CalibrantError(f"{file} has no column '{title}'. {advice}")


class _Places:
    """Finds a column in the rows of several files, whose headers may differ in order and case."""

    def __init__(self, records: Sequence[Record], wanted: Iterable[str]) -> None:
        self._records, self._wanted = records, list(wanted)
        self._rows = [each.value.cells for each in records]
        # A file's rows share one header object, so its identity stands for the file.
        self._examples = {id(each.value.titles): each for each in records}
        self._places = {
            header: places_by_name(record.value.titles) for header, record in self._examples.items()
        }

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The decimal marks of all columns, for a column whose own cells show none."""
        return decimal_marks(chain.from_iterable(self._rows))

    def is_in_every_file(self, title: str) -> bool:
        return all(plain_name(title) in places for places in self._places.values())

    def cells(self, title: str, may_be_ignored: bool = False) -> list[Any]:
        positions = {}
        for header, places in self._places.items():
            position = places.get(title, places.get(plain_name(title)))
            if position is None:
                record = self._examples[header]
                titles = record.value.titles
                raise missing_column(record.file, title, titles, self._wanted, may_be_ignored)
            positions[header] = position
        if len(set(positions.values())) == 1:
            (at,) = set(positions.values())
            return [cells[at] for cells in self._rows]
        return [each.value.cells[positions[id(each.value.titles)]] for each in self._records]

    def place(self, row: int) -> str:
        return self._records[row].place


def known_numbers(cells: list[Any], marks: set[str]) -> list[float | None]:
    """In a column that held numbers in training, `True` is 1."""
    numbers = column_numbers(cells, marks)
    for row in _rows_without_a_number(numbers):
        numbers[row] = TRUTH_VALUES.get(str(cells[row]).strip().casefold())
    return numbers


def _rows_without_a_number(numbers: list[float | None]) -> list[int]:
    return [row for row, number in enumerate(numbers) if number is None]


def coded(cells: list[Any]) -> tuple[list[str], Any]:
    """Return the categories, in the order of their first rows, and each cell's code."""
    texts = [None if cell is None else str(cell) for cell in cells]
    names: list[str] = []
    by_key: dict[str, int] = {}
    codes: dict[str | None, float] = {}
    for text in dict.fromkeys(texts):
        codes[text] = (
            math.nan if is_gap(text) else by_key.setdefault(category_key(text), len(names))
        )
        if codes[text] == len(names):
            names.append(category_name(text))
    return names, np.array([codes[text] for text in texts], dtype=np.float64)


def _checked(numbers: list[float | None], faults: Iterator[tuple[int, CalibrantError]]) -> Any:
    """Return the numbers as an array, or raise the first of their faults."""
    for _, fault in faults:
        raise fault
    return np.array(numbers, dtype=np.float64)


def number_faults(
    numbers: list[float | None],
    cells: list[Any],
    marks: set[str],
    title: str,
    place: Callable[[int], str],
    advice: str = "",
) -> Iterator[tuple[int, CalibrantError]]:
    """Yield each row with an ambiguous comma or a word, and its error. Infinity is a number."""
    for row in unclear_cells(cells, marks):
        cause = (
            f"{place(row)}: {title} is {cells[row]!r}, and no other cell shows whether "
            "that comma marks thousands or decimals. Save the column without thousands "
            "separators, and with a decimal point."
        )
        yield row, CalibrantError(cause)
    for row in _rows_without_a_number(numbers):
        cause = (
            f"{place(row)}: {title} holds numbers, but here it is {cells[row]!r:.40}. "
            f"Correct or empty the cell.{advice}"
        )
        yield row, CalibrantError(cause)
