"""Recognises and reads columns of dates, so that the latest rows can be the test set."""

import math
import re
import warnings
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import as_number, is_gap, name_in_words

MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
CLOCK = r"([T\s,]+\d{1,2}:\d{2}.{0,25})?"
YEAR_LAST = re.compile(rf"(\d{{1,2}})([-/.])\s?(\d{{1,2}})\2\s?(\d{{4}}|\d{{2}}){CLOCK}")
OTHER_DATES = re.compile(
    rf"(19|20)\d\d[-/.]\d{{1,2}}[-/.]\d{{1,2}}{CLOCK}"  # 2008-05-13
    r"|(19|20)\d\d[-/](0[1-9]|1[0-2])"  # 2008-05
    r"|(19|20)\d{6}T\d{4}.{0,20}|(19|20)\d\d-?W\d\d"  # 20080513T093000; 2008-W20
    r"|(19|20)\d\d[年년] ?\d{1,2}[月월].{0,20}"
    rf"|\d{{1,2}}{MONTH}\d{{4}}"  # 13MAY2008
    rf"|([a-z]+,?\s+)?(\d{{1,2}}\w{{0,2}}[-\s./]+)?{MONTH}[-\s,/]+(\d{{1,2}}\w{{0,2}}[-\s,/]+)?"
    rf"(\d{{4}}|\d{{2}}){CLOCK}",  # 13 May 2008; Tuesday, May 13th, 2008; May-08
    re.IGNORECASE,
)
DIGITS_OF_A_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
FIRST_SECOND, LAST_SECOND = 9.5e8, 2.2e9  # since 1970: the years 2000 to 2039
TIME_NAME = re.compile(r"(.*_)?(date|datetime|timestamp)(_.*)?|(created|updated)_(at|on)")
# A date that lacks a part takes it from here, and not from today.
DEFAULT_PARTS = datetime(2000, 1, 1)
CELLS_LOOKED_AT = 200
LEAST_DATE_AS_NUMBER = 10_000  # as a spreadsheet counts days


def is_time_name(title: str) -> bool:
    return bool(TIME_NAME.fullmatch(name_in_words(title)))


def holds_dates(title: str, cells: Sequence[Any]) -> bool:
    """Whether nearly all cells are dates, or long numbers under a title such as `date`."""
    step = max(1, len(cells) // CELLS_LOOKED_AT)
    some = [cell for cell in cells[::step] if not is_gap(cell)]
    is_named = is_time_name(title)
    return sum(_is_date(cell, is_named) for cell in some) > 0.8 * len(some)


def read_times(cells: Sequence[Any], places: Sequence[str]) -> NDArray[np.float64]:
    """Return numbers that rise with time. A column of numbers, such as years, is kept as it is."""
    texts = ["" if is_gap(cell) else str(cell).strip() for cell in cells]
    first_places: dict[str, str] = {}
    for text, place in zip(texts, places, strict=True):
        first_places.setdefault(text, place)
    if "" in first_places:
        raise CalibrantError(f"{first_places['']} has no time. Give it one, or remove the row.")
    times = {text: as_number(text) for text in first_places}
    if not all(each is not None and math.isfinite(each) for each in times.values()):
        is_day_first = _is_day_first(first_places)
        times = {text: _seconds(text, is_day_first, at) for text, at in first_places.items()}
    return np.array([times[text] for text in texts], dtype=np.float64)


def _is_date(cell: Any, is_named: bool) -> bool:
    text = str(cell).strip()
    if (number := as_number(text)) is not None:
        is_since_1970 = any(FIRST_SECOND <= number / unit <= LAST_SECOND for unit in (1, 1e3))
        is_large = is_named and number >= LEAST_DATE_AS_NUMBER
        return is_large or is_since_1970 or bool(DIGITS_OF_A_DATE.fullmatch(text))
    if match := YEAR_LAST.fullmatch(text):
        # Unlike 01.02.10, 1.2.10 is a version.
        return is_named or match[2] != "." or len(match[4]) == 4 or len(match[1] + match[3]) == 4
    is_spelt_so = isinstance(cell, date) or OTHER_DATES.fullmatch(text)
    return bool(is_spelt_so or (is_named and re.search(r"\d.*\d.*\d.*\d", text)))


def _is_day_first(places: dict[str, str]) -> bool:
    """Whether 05/06/2008 has its day first. A day above 12 anywhere in the column shows it."""
    matches = {text: YEAR_LAST.fullmatch(text) for text in places}
    dates = {text: match for text, match in matches.items() if match}
    day_first = [text for text, match in dates.items() if int(match[1]) > 12]
    month_first = [text for text, match in dates.items() if int(match[3]) > 12]
    way_out = "Write the column's dates as 2008-05-13."
    if day_first and month_first:
        raise CalibrantError(
            f"{places[day_first[0]]} has the day first ({day_first[0]}), and "
            f"{places[month_first[0]]} the month ({month_first[0]}). {way_out}"
        )
    if day_first or month_first:
        return bool(day_first)
    if all(match[2] == "." for match in dates.values()):
        return True
    # Where one of the two parts never changes, both readings give the same order.
    if all(len({int(match[part]) for match in dates.values()}) > 1 for part in (1, 3)):
        text = next(iter(dates))
        raise CalibrantError(
            f"{places[text]}: no date in this column shows whether {text} has the day or the "
            f"month first. {way_out}"
        )
    return False


def _seconds(text: str, is_day_first: bool, place: str) -> float:
    """Return the seconds since 1970. A time without a zone counts as UTC."""
    no_date = CalibrantError(f"{place}: {text!r:.40} is no date. Write it as 2008-05-13.")
    if as_number(text) is not None or not re.search(r"\d\d", text):
        raise no_date
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        day_first = is_day_first and bool(YEAR_LAST.fullmatch(text))
        text = re.sub(r"[年月년월] ?(?=\d)", "-", text).rstrip("月日월일")
        # May-08 is a month of 2008, and not a day in May.
        text = re.sub(rf"^({MONTH})[-\s/](\d\d)$", r"1 \1 \3", text, flags=re.IGNORECASE)
        try:
            with warnings.catch_warnings(action="ignore"):
                moment = parser.parse(text, default=DEFAULT_PARTS, dayfirst=day_first)
        except (ValueError, OverflowError) as error:
            raise no_date from error
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
