"""Rows of numbers and categories, as one array.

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
from calibrant.runtime.messages import nearest, summarize_names
from calibrant.storage.samples import Samples
from calibrant.tables.cells import TRUTH_VALUES, category_key, category_name, is_gap, plain_name
from calibrant.tables.grouped_numbers import decimal_marks, grouped_number, is_unclear
from calibrant.tables.table import ROWS_AT_A_TIME

ID = re.compile(r"(.*_)?(id|uuid)|index|idx|unnamed:_0|index_level_0|row")
FEWEST_ROWS_TO_JUDGE = 20
MOST_COLUMNS = 10_000
Columns = dict[str, list[str] | None]  # each one's categories, or None for numbers


def as_array(records: Sequence[Record], options: ReadOptions, ids: Sequence[str] = ()) -> Samples:
    """With `options.columns`, those are read, and as they were in the study's data.

    The columns `ids` are left out.
    """
    titles, key = records[0].value.titles, options.key
    if len(titles) > MOST_COLUMNS:
        raise CalibrantError(f"{records[0].place} has over {MOST_COLUMNS:,} columns, the limit.")
    for name in () if options.columns else ("ignore_columns", "category_columns"):
        for each in getattr(options, name):
            if plain_name(each) not in map(plain_name, titles):
                problem = f"there is no column '{each}'. {nearest(each, titles)}"
                raise CalibrantError(f"params.yaml: {key}.{name}: {problem}")
    ignored, forced = (
        {*map(plain_name, n)} for n in (options.ignore_columns, options.category_columns)
    )
    places = _Places(records, options.columns or titles)
    columns, arrays, left = Columns(), [], []
    for title in options.columns or titles:
        cells = places.cells(title)
        marks = decimal_marks(cells) or places.decimal_marks
        read = _as_a_known_number if options.columns else grouped_number
        numbers = [math.nan if is_gap(cell) else read(cell, marks) for cell in cells]
        if options.columns:
            is_category = options.columns[title] is not None
        elif title in ids:
            left.append(f"{title} (ids)")
            continue
        elif why := "ignored" * (plain_name(title) in ignored) or (
            plain_name(title) not in forced and _why_unused(title, cells, numbers)
        ):
            left.append(f"{title} ({why})")
            continue
        else:
            given = [each for each in numbers if each is None or not math.isnan(each)]
            is_category = plain_name(title) in forced or 2 * given.count(None) > len(given)
        if is_category:
            columns[title], values = _coded(cells)
        else:
            _refuse_unclear(cells, marks, title, records)
            columns[title], values = None, _checked(numbers, cells, title, records, options)
        arrays.append(values)
    if not columns:
        raise CalibrantError(f"{records[0].place}: no column is left to learn from.")
    kinds = {"Numbers": [n for n in columns if columns[n] is None], "Not used": left}
    kinds["Categories"] = [
        f"{name} ({len(own)})" for name, own in columns.items() if own is not None
    ]
    shown = (f"{what}: {summarize_names(names, 40)}" for what, names in kinds.items() if names)
    inputs, described = np.column_stack(arrays), json.dumps(columns)
    return Samples(inputs, modality="point", columns=described, understood=tuple(shown))


def with_numbers(rows: Callable[[], Iterator[Record]], columns: Columns) -> Iterator[Record]:
    """One file's rows, with just these columns and their numbers read, as `as_array` reads them.

    The file is gone through twice, and never held. A row with a bad cell has the error for a value.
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
    """Files may have their columns in any order and letter case."""

    def __init__(self, records: Sequence[Record], wanted: Iterable[str]) -> None:
        self._records, self._wanted = records, set(map(plain_name, wanted))
        headers = {id(each.value.titles): each for each in records}
        self._places = {
            header: {
                spelt(title): at
                for spelt in (plain_name, str)
                for at, title in enumerate(record.value.titles)
            }
            for header, record in headers.items()
        }
        self._examples = headers

    @cached_property
    def decimal_marks(self) -> set[str]:
        """Of all columns, for one whose own cells do not tell."""
        return decimal_marks(cell for each in self._records for cell in each.value.cells)

    def cells(self, title: str) -> list[Any]:
        at = {k: own.get(title, own.get(plain_name(title))) for k, own in self._places.items()}
        for record in (self._examples[header] for header in at if at[header] is None):
            spare = [t for t in record.value.titles if plain_name(t) not in self._wanted]
            advice = nearest(title, spare) if spare else "Add it; its cells may be empty."
            if all(re.fullmatch(r"column \d+", each) for each in record.value.titles):
                advice = "Add a first row that names the columns."
            file = record.place.rpartition(", row")[0] or record.place
            raise CalibrantError(f"{file} has no column '{title}'. {advice}")
        return [each.value.cells[at[id(each.value.titles)]] for each in self._records]


def _why_unused(title: str, cells: list[Any], numbers: list[float | None]) -> str | None:
    given = [str(cell).strip() for cell in cells if not is_gap(cell)]
    distinct, is_text = len(set(given)), 2 * numbers.count(None) > len(given)
    counts = len(cells) >= FEWEST_ROWS_TO_JUDGE and None not in numbers
    counts = counts and bool((np.diff(np.array(numbers)) == 1).all())
    if not given:
        return "empty"
    if counts or (ID.fullmatch(plain_name(title)) and 2 * distinct > len(cells)):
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
    """The categories in the order of their first rows, each as it is first spelt, and the codes."""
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
            advice = f", or add the column to {options.key}.category_columns" * (
                not options.columns
            )
            raise CalibrantError(
                f"{records[row].place}: {title} holds numbers, but here it is {cells[row]!r:.40}. "
                f"Mend or empty the cell{advice}."
            )
    return np.array(numbers, dtype=np.float64)
