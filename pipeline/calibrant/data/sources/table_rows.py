"""Converts a table's rows of numbers and categories into one array.

A category is stored as its place in its column's list, and a gap as NaN. Nothing is scaled or
filled here: that is learned from the training rows alone, in `batches/_columns.py`.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from calibrant.data.sources.input_columns import InputColumn, names_an_id
from calibrant.data.sources.records import ReadOptions, Record, TableRow
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples
from calibrant.io.tables.cells import TRUTH_VALUES, category_key, category_name, is_gap, plain_name
from calibrant.io.tables.grouped_numbers import decimal_marks, grouped_number, is_unclear
from calibrant.io.tables.table import ROWS_AT_A_TIME, is_positional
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
            found[title] = _coded(cells)
            continue
        marks = decimal_marks(cells) or places.decimal_marks
        _refuse_unclear(cells, marks, title, records)
        numbers = [math.nan if is_gap(cell) else _as_a_known_number(cell, marks) for cell in cells]
        found[title] = None, _checked(numbers, cells, title, records)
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
        numbers = [math.nan if is_gap(cell) else grouped_number(cell, marks) for cell in cells]
        column = InputColumn(title, cells, numbers, records, options)
        if why := column.why_unused():
            unused.append(f"{title} ({why})")
        elif question := column.question():
            questions.append(question)
        elif column.is_category:
            found[title] = _coded(cells)
        else:
            _refuse_unclear(cells, marks, title, records)
            is_open = options.is_the_data and not options.lists("number_columns", title)
            advice = f" Or say what the column is. {column.answers()}" if is_open else ""
            found[title] = None, _checked(numbers, cells, title, records, advice)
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


def with_numbers(rows: Callable[[], Iterator[Record]], columns: Columns) -> Iterator[Record]:
    """Yield one file's rows with just these columns, and their numbers read as `as_array` does.

    The file is read twice and never held in memory: first for its decimal marks, then for its
    numbers. A row with a bad cell has the error for its value.
    """
    titles = tuple(columns)
    marks: dict[str, set[str]] = {title: set() for title in titles if columns[title] is None}
    of_the_file: set[str] = set()
    for _, places in _in_pieces(rows(), titles):
        of_the_file |= places.decimal_marks
        for title in titles:
            cells = places.cells(title)
            if title in marks:
                marks[title] |= decimal_marks(cells)
    for some, places in _in_pieces(rows(), titles):
        readable = zip(*map(places.cells, titles), strict=True)
        for record in some:
            if isinstance(record.value, CalibrantError):
                yield record
                continue
            cells = list(next(readable))
            try:
                for at, (title, cell) in enumerate(zip(titles, cells, strict=True)):
                    if title in marks and not is_gap(cell):
                        own = marks[title] or of_the_file
                        _refuse_unclear([cell], own, title, [record])
                        number = [_as_a_known_number(cell, own)]
                        (cells[at],) = _checked(number, [cell], title, [record]).tolist()
                yield Record(record.place, TableRow(titles, cells))
            except CalibrantError as error:
                yield Record(record.place, error)


def _in_pieces(
    records: Iterator[Record], titles: Iterable[str]
) -> Iterator[tuple[list[Record], "_Places"]]:
    while some := list(islice(records, ROWS_AT_A_TIME)):
        yield some, _Places([each for each in some if isinstance(each.value, TableRow)], titles)


class _Places:
    """Finds a column in the rows of several files, whose headers may differ in order and case."""

    def __init__(self, records: Sequence[Record], wanted: Iterable[str]) -> None:
        self._records, self._wanted = records, set(map(plain_name, wanted))
        # A file's rows share one header object, so its identity stands for the file.
        self._examples = {id(each.value.titles): each for each in records}
        self._places: dict[int, dict[str, int]] = {}
        for header, record in self._examples.items():
            titles = record.value.titles
            self._places[header] = {plain_name(title): at for at, title in enumerate(titles)}
            self._places[header] |= {title: at for at, title in enumerate(titles)}

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The decimal marks of all columns, for a column whose own cells show none."""
        return decimal_marks(cell for each in self._records for cell in each.value.cells)

    def is_in_every_file(self, title: str) -> bool:
        return all(plain_name(title) in places for places in self._places.values())

    def cells(self, title: str, may_be_ignored: bool = False) -> list[Any]:
        positions = {}
        for header, places in self._places.items():
            position = places.get(title, places.get(plain_name(title)))
            if position is None:
                raise self._missing(title, self._examples[header], may_be_ignored)
            positions[header] = position
        return [each.value.cells[positions[id(each.value.titles)]] for each in self._records]

    def _missing(self, title: str, record: Record, may_be_ignored: bool) -> CalibrantError:
        spare = [each for each in record.value.titles if plain_name(each) not in self._wanted]
        advice = nearest(title, spare) if spare else "Add it; its cells may be empty."
        if all(map(is_positional, record.value.titles)):
            advice = "Add a first row that names the columns."
        if may_be_ignored:
            advice += " Or list the column in data.ignore_columns."
        return CalibrantError(f"{record.file} has no column '{title}'. {advice}")


def _as_a_known_number(cell: Any, marks: set[str]) -> float | None:
    """In a column that held numbers in training, `True` is 1."""
    number = grouped_number(cell, marks)
    return TRUTH_VALUES.get(str(cell).strip().casefold()) if number is None else number


def _coded(cells: list[Any]) -> tuple[list[str], Any]:
    """Return the categories, in the order of their first rows, and each cell's code."""
    texts = [None if is_gap(cell) else str(cell) for cell in cells]
    names: list[str] = []
    by_key: dict[str, int] = {}
    codes: dict[str | None, float] = {None: math.nan}
    for text in texts:
        if text not in codes:
            codes[text] = by_key.setdefault(category_key(text), len(names))
            if codes[text] == len(names):
                names.append(category_name(text))
    return names, np.array([codes[text] for text in texts], dtype=np.float64)


def _refuse_unclear(
    cells: list[Any], marks: set[str], title: str, records: Sequence[Record]
) -> None:
    for record, cell in zip(records, cells, strict=True):
        if is_unclear(cell, marks):
            raise CalibrantError(
                f"{record.place}: {title} is {cell!r}, and no other cell shows whether that "
                "comma marks thousands or decimals. Save the column without thousands separators, "
                "and with a decimal point."
            )


def _checked(
    numbers: list[float | None],
    cells: list[Any],
    title: str,
    records: Sequence[Record],
    advice: str = "",
) -> Any:
    """Return the numbers as an array, or raise at the first word. Infinity is a number."""
    if None in numbers:
        row = numbers.index(None)
        raise CalibrantError(
            f"{records[row].place}: {title} holds numbers, but here it is {cells[row]!r:.40}. "
            f"Correct or empty the cell.{advice}"
        )
    return np.array(numbers, dtype=np.float64)
