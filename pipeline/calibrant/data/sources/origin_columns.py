"""Examines the columns that say whose a sample is, when it was taken, or which split it is in.

A random split would put one patient's rows, or one week's, on both sides. The test set would then
flatter the model, and a promise that rests on it would be false. So the user is asked.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data.groups import groups_of, joined
from calibrant.data.sources.questions import adding, choices, quoted
from calibrant.data.sources.records import ReadOptions, Record
from calibrant.errors import CalibrantError
from calibrant.io.tables.cells import as_number, is_gap, name_in_words, plain_name
from calibrant.io.tables.ids import holds_ids, is_id_name
from calibrant.io.tables.split_names import split_in_name
from calibrant.io.tables.table import Table
from calibrant.io.tables.times import holds_dates, is_time_name

ROWS_LOOKED_AT = 100
LEAST_REPEATED = 0.01  # of the rows. A few repeats among ids are slips, and change no result
MOST_PLAIN_CATEGORIES = 60  # More words than that may be names of people or places
FULL_NAME, FEW_NAMES = re.compile(r"(?:[^\W\d_][\w.'-]*,? ){1,3}[A-Z][\w'-]+"), 20
FEWEST_NUMBERED_IDS = 100
SPLIT_FLAG = re.compile(r"is_?(train|training|val|valid|validation|test)(_?set)?")
LONGEST_SPLIT_NAME, MOST_SPLIT_NAMES = 20, 6
VERDICTS = {"accept", "reject", "ignore"}


@dataclass
class Origin:
    """The columns of ids and of dates that must be no input, and the groups that those ids make."""

    ids: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    groups: NDArray[np.int64] | None = None

    @property
    def unused(self) -> dict[str, str]:
        """Why each of these columns is no input."""
        return dict.fromkeys(self.ids, "ids") | dict.fromkeys(self.dates, "dates")


def possible_origins(table: Table, among: list[int]) -> list[int]:
    """Return the columns in `among` whose first rows look like ids, dates, splits or verdicts."""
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
        or _splits_named(table.titles[at], cells)
        or _verdicts(cells)
    ]


def examine_origin(records: list[Record], options: ReadOptions) -> Origin:
    """Find the columns of recurring ids and of dates, or raise with questions on them.

    The user is asked only where Calibrant would draw the test set, and no key has answered yet.
    """
    is_drawn = not any(each.split in ("validation", "test") for each in records)
    asks = is_drawn and not (options.independent or options.certifies)
    answered = {*map(plain_name, [*options.ignore_columns, *options.category_columns])}
    answered |= {*map(plain_name, [*options.number_columns, *(options.columns or ())])}
    found, questions = Origin(), []
    for title, cells in _columns(records).items():
        if plain_name(title) in answered:
            continue
        if is_drawn and options.is_the_data and len(_splits_named(title, cells)) > 1:
            questions.append(_about_splits(title, options))
            continue
        if options.is_the_data and options.modality != "point" and _verdicts(cells) - {"accept"}:
            questions.append(_about_verdicts(title, options))
            continue
        if not is_id_name(title) and holds_dates(title, cells):
            values = {str(cell) for cell in cells if not is_gap(cell)}
            if asks and not options.time_column and len(values) > 1:
                questions.append(_about_dates(title, values, options))
            elif is_time_name(title) or not _are_numbers(values):
                # Large numbers under another name may as well be amounts.
                found.dates.append(title)
            continue
        are_ids = holds_ids(title, cells)
        if not (are_ids or (asks and options.modality == "point" and _may_be_ids(cells))):
            continue
        groups = groups_of(cells)
        if not _recur(groups, records):
            continue
        if asks and not (are_ids and _lie_within_the_groups(groups, records)):
            questions.append(_about_ids(title, groups, cells, options))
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


def _splits_named(title: str, cells: Sequence[Any]) -> set[str | None]:
    """Return the splits of a column such as `is_test`, or of one whose few values name splits."""
    if SPLIT_FLAG.fullmatch(name_in_words(title)):
        return {"train", "test"}
    texts = {cell if isinstance(cell, str) else "" for cell in cells}
    if len(texts) > MOST_SPLIT_NAMES or any(len(text) > LONGEST_SPLIT_NAME for text in texts):
        return set()
    splits = set(map(split_in_name, texts))
    return splits - {None} if "train" in splits or None not in splits else set()


def _verdicts(cells: Sequence[Any]) -> set[str]:
    """Return a column's values if it says whether an annotator agreed with each row's label."""
    values = {str(cell).casefold() for cell in cells if not is_gap(cell)}
    return values if values <= VERDICTS else set()


def _are_numbers(values: set[str]) -> bool:
    return all(as_number(each) is not None for each in values)


def _are_measurements(cells: list[Any]) -> bool:
    """Whether the cells are numbers with fractions, and too small to be timestamps."""
    numbers = [as_number(each) for each in cells]
    return None not in numbers and any(each % 1 for each in numbers if each and each < 1e8)


def _may_be_ids(cells: list[Any]) -> bool:
    """Whether a column's values recur as ids do, whatever its title."""
    counts = Counter(text for text in map(str, cells) if not is_gap(text))
    if not 0 < len(counts) <= counts.total() / 2:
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


def _about_ids(
    title: str, groups: NDArray[np.int64], cells: list[Any], options: ReadOptions
) -> str:
    filled = groups[[not is_gap(cell) for cell in cells]]
    values, rows = len(np.unique(filled)), len(filled)
    meanings, remark = {}, ""
    if rows < len(cells):
        remark = "To keep them together with data.group_column, fill its empty cells first. "
    elif not options.group_column:
        meanings[f"group_column: {quoted(title)}"] = "new ones will come: keep each one's together"
    if options.modality == "point":
        meanings[adding("category_columns", title, options)] = (
            "the same ones will come again: an input, whose values an export holds"
        )
    meanings[adding("ignore_columns", title, options)] = "its rows are unrelated: not used"
    return (
        f"the column {title} has {values:,} values that recur in {rows:,} rows, as ids do. If rows "
        "with the same value are related, a random split would flatter the model. "
        f"{remark}{choices(meanings)}"
    )


def _about_verdicts(title: str, options: ReadOptions) -> str:
    return (
        f"the column {title} says `reject` or `ignore` in some rows, whose labels may then be "
        "wrong. Remove those rows, or keep them. "
        + choices({adding("ignore_columns", title, options): "every row's label is right"})
    )


def _about_dates(title: str, values: set[str], options: ReadOptions) -> str:
    meanings = {f"time_column: {quoted(title)}": "test on the latest rows, as in use"}
    if options.modality == "point" and _are_numbers(values):
        meanings[adding("number_columns", title, options)] = "split at random: an input"
    elif options.modality == "point" and len(values) <= MOST_PLAIN_CATEGORIES:
        meanings[adding("category_columns", title, options)] = "split at random: an input"
    meanings[adding("ignore_columns", title, options)] = "split at random: not used"
    return (
        f"the column {title} seems to hold dates. If the data changes over time, a random split "
        "would flatter the model. " + choices(meanings)
    )


def _about_splits(title: str, options: ReadOptions) -> str:
    meanings = {f"split_column: {quoted(title)}": "these are the splits"}
    if options.modality == "point":
        meanings[adding("category_columns", title, options)] = "split anew: an input"
    meanings[adding("ignore_columns", title, options)] = "split anew: not used"
    return f"the column {title} may say which split each row is in. {choices(meanings)}"
