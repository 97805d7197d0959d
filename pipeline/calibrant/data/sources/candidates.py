"""Lists the columns that could hold the labels or the texts, for a question to offer.

Nothing is chosen here. The cells only decide which lines the user is shown, and in what order.
"""

import re
from collections import Counter
from itertools import islice

from calibrant.io.tables.cells import as_number, is_gap, name_in_words
from calibrant.io.tables.table import ROWS_SAMPLED, Table

# Many files are sorted by class, so the first few rows would not do.
CELLS_LOOKED_AT = 1_000_000
MOST_NAMED_CLASSES, MOST_NUMBERED_CLASSES = 200, 20
OUTCOME_NAME = re.compile(
    r"((is|has|was)_?)?(fraud|fraudulent|spam|fake|toxic|churn|churned|survived|success|successful"
    r"|approved|clicked|converted|exited|attrition|outcome|result|diagnosis|stance|emotion|intent)"
    r"|(.*_)?sentiment"
)


def is_outcome_name(title: str) -> bool:
    return bool(OUTCOME_NAME.fullmatch(name_in_words(title)))


def possible_labels(table: Table, among: list[int]) -> dict[int, list[str]]:
    """Return the classes of each column that has few, recurring values.

    The likeliest come first: one that is named like an outcome, the last, the first, and then
    those with the fewest classes.
    """
    if not among:
        return {}
    counts = {at: Counter[str]() for at in among}
    for _, cells in islice(table.cells(among), CELLS_LOOKED_AT // len(among)):
        for own, cell in zip(counts.values(), cells, strict=True):
            if len(own) <= MOST_NAMED_CLASSES and isinstance(cell, str | int | float):
                own[str(cell).strip()] += 1
    found = {at: classes for at in among if (classes := _classes(counts[at]))}

    def rank(at: int) -> tuple[bool, bool, bool, int]:
        is_outcome = is_outcome_name(table.header[at])
        return not is_outcome, at != among[-1], at != among[0], len(found[at])

    return {at: found[at] for at in sorted(found, key=rank)}


def possible_texts(table: Table, among: list[int]) -> list[int]:
    """Return the columns whose cells mostly differ and have several words, the longest first."""
    rows = [cells for _, cells in islice(table.cells(among), ROWS_SAMPLED)]
    lengths = {}
    for at, cells in zip(among, zip(*rows, strict=True), strict=False):
        texts = {cell for cell in cells if isinstance(cell, str) and " " in cell.strip()}
        if 2 * len(texts) > len(cells):
            lengths[at] = sum(map(len, texts))
    return sorted(lengths, key=lambda at: -lengths[at])


def _classes(counts: Counter[str]) -> list[str]:
    """Return a column's values, or none if they could not be classes."""
    values = sorted(value for value in counts if not is_gap(value))
    numbers = [number for number in map(as_number, values) if number is not None]
    most = MOST_NUMBERED_CLASSES if len(numbers) == len(values) else MOST_NAMED_CLASSES
    filled = sum(counts[value] for value in values)
    are_few = 1 < len(values) <= min(most, filled / 2) and len(counts) <= MOST_NAMED_CLASSES
    is_mostly_filled = 2 * filled > counts.total()
    return values if are_few and is_mostly_filled and not any(n % 1 for n in numbers) else []
