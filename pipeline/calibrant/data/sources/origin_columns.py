"""Examines the columns that say whose a sample is, or when it was taken.

A random split would put one patient's rows, or one week's, on both sides. The test set would then
flatter the model, and a promise that rests on it would be false. So the user is asked.
"""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data.groups import groups_of, joined
from calibrant.data.sources.records import ReadOptions, Record
from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import as_number, is_gap, plain_name
from calibrant.io.tables.ids import holds_ids, is_id_name
from calibrant.io.tables.table import Table
from calibrant.io.tables.times import holds_dates

ROWS_LOOKED_AT = 100
LEAST_REPEATED = 0.01  # of the rows. A few repeats among ids are slips, and change no result
MOST_PLAIN_CATEGORIES = 60  # More words than that may be names of people or places
FULL_NAME, FEW_NAMES = re.compile(r"(?:[^\W\d_][\w.'-]*,? ){1,3}[A-Z][\w'-]+"), 20
FEWEST_NUMBERED_IDS = 100


@dataclass
class Origin:
    """The columns of ids that must be no input, and the groups that those ids make."""

    ids: list[str] = field(default_factory=list)
    groups: NDArray[np.int64] | None = None


def possible_origins(table: Table, among: list[int]) -> list[int]:
    """Return those of the columns `among` whose first rows look like ids or dates."""
    if not among:
        return []
    rows = [cells for _, cells in islice(table.cells(among), ROWS_LOOKED_AT)]
    columns = zip(among, zip(*rows, strict=True), strict=False)
    return [
        at
        for at, cells in columns
        if is_id_name(table.titles[at])
        or holds_ids(table.titles[at], cells)
        or holds_dates(table.titles[at], cells)
    ]


def examine_origin(records: list[Record], options: ReadOptions) -> Origin:
    """Find the columns of recurring ids, or raise with questions on them and on dates.

    The user is asked only where Calibrant would draw the test set, and no key has answered yet.
    """
    is_drawn = not any(each.split in ("validation", "test") for each in records)
    asks = is_drawn and not (options.independent or options.certifies)
    answered = {*map(plain_name, [*options.ignore_columns, *options.category_columns])}
    answered |= {*map(plain_name, options.columns or ())}
    found, questions = Origin(), []
    for title, cells in _columns(records).items():
        if plain_name(title) in answered:
            continue
        if not is_id_name(title) and holds_dates(title, cells):
            if asks and not options.time_column and len({*map(str, cells)}) > 1:
                questions.append(_about_dates(title, options))
            continue
        are_ids = holds_ids(title, cells)
        if not (are_ids or (asks and options.modality == "point" and _may_be_ids(cells))):
            continue
        groups = groups_of(cells)
        if not _recur(groups, records):
            continue
        if asks and not (are_ids and _lie_within_the_groups(groups, records)):
            questions.append(_about_ids(title, len(np.unique(groups)), len(cells), options))
            continue
        found.ids.append(title)
        if not (options.independent or options.group_column):
            found.groups = groups if found.groups is None else joined(found.groups, groups)
    if questions:
        file = records[0].place.rpartition(", row")[0] or "The listing"
        raise CalibrantError(f"{file}: " + "\nAlso, ".join(questions))
    return found


def _columns(records: list[Record]) -> dict[str, list[Any]]:
    """Return the cells that may be ids or dates, by title. A file without a column gives gaps."""
    by_header: dict[int, list[int]] = defaultdict(list)
    for row, record in enumerate(records):
        if record.context is not None:
            by_header[id(record.context.titles)].append(row)
    columns: dict[str, tuple[str, list[Any]]] = {}
    for rows in by_header.values():
        contexts = list(filter(None, (records[row].context for row in rows)))
        some = contexts[:: max(1, len(contexts) // ROWS_LOOKED_AT)]
        for at, title in enumerate(contexts[0].titles):
            if _are_measurements([each.cells[at] for each in some]):
                continue
            _, cells = columns.setdefault(plain_name(title), (title, [None] * len(records)))
            for row, context in zip(rows, contexts, strict=True):
                cells[row] = context.cells[at]
    return dict(columns.values())


def _are_measurements(cells: list[Any]) -> bool:
    """Whether the cells are numbers with fractions, and too small to be timestamps."""
    numbers = [as_number(each) for each in cells]
    return None not in numbers and any(each % 1 for each in numbers if each and each < 1e8)


def _may_be_ids(cells: list[Any]) -> bool:
    """Whether a column's values recur as ids do, whatever its title."""
    counts = Counter(text for text in map(str, cells) if not is_gap(text))
    if not 0 < len(counts) <= len(cells) / 2:
        return False
    words = [each for each in counts if as_number(each) is None]
    if 2 * len(words) > len(counts):
        names = sum(bool(FULL_NAME.fullmatch(each)) for each in words)
        return len(words) > MOST_PLAIN_CATEGORIES or names > max(FEW_NAMES, 0.8 * len(words))
    # Numbers that were measured recur unevenly, and are scattered over the rows.
    sizes, runs = np.array([*counts.values()]), sum(1 for _ in groupby(map(str, cells)))
    are_regular = sizes.var() < sizes.mean() / 4 or runs < 1.1 * len(counts)
    return len(counts) >= FEWEST_NUMBERED_IDS and bool(are_regular)


def _recur(groups: NDArray[np.int64], records: list[Record]) -> bool:
    """Whether ids recur within a split. Across splits, each file may just count its rows."""
    distinct = len({*zip(groups.tolist(), (each.split for each in records), strict=True)})
    return len(records) - distinct > LEAST_REPEATED * len(records)


def _lie_within_the_groups(ids: NDArray[np.int64], records: list[Record]) -> bool:
    """Whether each id is of one declared group only, as a patient's e-mail address is."""
    if records[0].group is None:
        return False
    pairs = {*zip(ids.tolist(), (each.group for each in records), strict=True)}
    return len(pairs) == len(np.unique(ids))


def _about_ids(title: str, values: int, rows: int, options: ReadOptions) -> str:
    choices = {}
    if not options.group_column:
        choices[f"group_column: {_quoted(title)}"] = "new ones will come: keep each one's together"
    if options.modality == "point":
        choices[_listing("category_columns", title, options)] = (
            "the same ones will come again: an input, whose values an export holds"
        )
    choices[_listing("ignore_columns", title, options)] = "its rows are unrelated: not used"
    return (
        f"the column {title} has {values:,} values that recur in {rows:,} rows, as ids do. If rows "
        "with the same value are related, a random split would flatter the model. "
        + _choices(choices)
    )


def _about_dates(title: str, options: ReadOptions) -> str:
    choices = {f"time_column: {_quoted(title)}": "test on the latest rows, as in use"}
    if options.modality == "point":
        choices[_listing("category_columns", title, options)] = "split at random: an input"
    choices[_listing("ignore_columns", title, options)] = "split at random: not used"
    return (
        f"the column {title} holds dates. If the data changes over time, a random split would "
        "flatter the model. " + _choices(choices)
    )


def _listing(key: str, title: str, options: ReadOptions) -> str:
    return f"{key}: [{', '.join(map(_quoted, [*getattr(options, key), title]))}]"


def _quoted(title: str) -> str:
    return title if title.isidentifier() else json.dumps(title, ensure_ascii=False)


def _choices(meanings: dict[str, str]) -> str:
    width = max(map(len, meanings))
    lines = (f"\n  data.{key:{width}}   # {meaning}" for key, meaning in meanings.items())
    return "Add one of these to params.yaml:" + "".join(lines)
