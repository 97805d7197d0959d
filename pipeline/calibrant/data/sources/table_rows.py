"""Converts a table's rows of numbers and categories into one array.

A category is stored as its place in its column's list, and a gap as NaN. Nothing is scaled or
filled here: that is learned from the training rows alone, in `batches/_columns.py`.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from calibrant.data.sources.records import ReadOptions, Record, TableRow
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples
from calibrant.io.tables.cells import TRUTH_VALUES, category_key, category_name, is_gap, plain_name
from calibrant.io.tables.grouped_numbers import decimal_marks, grouped_number, is_unclear
from calibrant.io.tables.table import ROWS_AT_A_TIME, is_positional
from calibrant.messages import nearest, summarize_names

ID = re.compile(r"(.*_)?(id|uuid)|index|idx|unnamed:_0|index_level_0|row")
FEWEST_ROWS_TO_JUDGE = 20
MOST_COLUMNS = 10_000
Columns = dict[str, list[str] | None]  # each one's categories, or None for numbers


def as_array(records: Sequence[Record], options: ReadOptions, ids: Sequence[str] = ()) -> Samples:
    """Return the rows as samples, without the columns `ids` and others that cannot be inputs.

    If `options.columns` has the columns of a study's data, exactly those are read, as they were.
    """
    titles, known = records[0].value.titles, options.columns
    if len(titles) > MOST_COLUMNS:
        raise CalibrantError(f"{records[0].place} has over {MOST_COLUMNS:,} columns, the limit.")
    if not known:
        _require_declared_columns(titles, options)
    declared_categories = set(map(plain_name, options.category_columns))
    places = _Places(records, known or titles)
    read = _as_a_known_number if known else grouped_number
    columns, arrays, unused = Columns(), [], []
    for title in known or titles:
        cells = places.cells(title)
        marks = decimal_marks(cells) or places.decimal_marks
        numbers = [math.nan if is_gap(cell) else read(cell, marks) for cell in cells]
        if known:
            is_category = known[title] is not None
        else:
            why = "ids" if title in ids else _why_unused(title, cells, numbers, options)
            if why:
                unused.append(f"{title} ({why})")
                continue
            given = [each for each in numbers if each is None or not math.isnan(each)]
            is_mostly_text = 2 * given.count(None) > len(given)
            is_category = is_mostly_text or plain_name(title) in declared_categories
        if is_category:
            columns[title], values = _coded(cells)
        else:
            _refuse_unclear(cells, marks, title, records)
            columns[title], values = None, _checked(numbers, cells, title, records, options)
        arrays.append(values)
    if not columns:
        raise CalibrantError(f"{records[0].place}: no column is left to learn from.")
    inputs, described = np.column_stack(arrays), json.dumps(columns)
    understood = _how_it_was_read(columns, unused)
    return Samples(inputs, modality="point", columns=described, understood=understood)


def _require_declared_columns(titles: Sequence[str], options: ReadOptions) -> None:
    for key in ("ignore_columns", "category_columns"):
        for name in getattr(options, key):
            if plain_name(name) not in map(plain_name, titles):
                problem = f"there is no column '{name}'. {nearest(name, titles)}"
                raise CalibrantError(f"params.yaml: {options.key}.{key}: {problem}")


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
    titles, options = tuple(columns), ReadOptions(key="", columns=columns)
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
                        (cells[at],) = _checked(number, [cell], title, [record], options).tolist()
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

    def cells(self, title: str) -> list[Any]:
        positions = {}
        for header, places in self._places.items():
            position = places.get(title, places.get(plain_name(title)))
            if position is None:
                raise self._missing(title, self._examples[header])
            positions[header] = position
        return [each.value.cells[positions[id(each.value.titles)]] for each in self._records]

    def _missing(self, title: str, record: Record) -> CalibrantError:
        spare = [each for each in record.value.titles if plain_name(each) not in self._wanted]
        advice = nearest(title, spare) if spare else "Add it; its cells may be empty."
        if all(map(is_positional, record.value.titles)):
            advice = "Add a first row that names the columns."
        file = record.place.rpartition(", row")[0] or record.place
        return CalibrantError(f"{file} has no column '{title}'. {advice}")


def _why_unused(
    title: str, cells: list[Any], numbers: list[float | None], options: ReadOptions
) -> str | None:
    """Return why a column is no input, or None if it is one."""
    if plain_name(title) in map(plain_name, options.ignore_columns):
        return "ignored"
    if plain_name(title) in map(plain_name, options.category_columns):
        return None
    given = [str(cell).strip() for cell in cells if not is_gap(cell)]
    distinct, is_text = len(set(given)), 2 * numbers.count(None) > len(given)
    are_many_numbers = len(cells) >= FEWEST_ROWS_TO_JUDGE and None not in numbers
    counts_the_rows = are_many_numbers and (np.diff(np.array(numbers)) == 1).all()
    if not given:
        return "empty"
    if counts_the_rows or (ID.fullmatch(plain_name(title)) and 2 * distinct > len(cells)):
        return "an id"
    if plain_name(title) == "label_text":
        return "the label's name"
    if is_text and len(given) >= FEWEST_ROWS_TO_JUDGE and 2 * distinct > len(given):
        return "text that seldom repeats"
    return None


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
    options: ReadOptions,
) -> Any:
    for row, number in enumerate(numbers):
        # In use, infinity is just a wild number, which the export's rule finds.
        if number is None or (math.isinf(number) and options.key):
            advice = ""
            if not options.columns:
                advice = f", or add the column to {options.key}.category_columns"
            raise CalibrantError(
                f"{records[row].place}: {title} holds numbers, but here it is {cells[row]!r:.40}. "
                f"Correct or empty the cell{advice}."
            )
    return np.array(numbers, dtype=np.float64)
