"""Objections to data whose splits or files do not go together.

Each check returns what it has seen, or None. The reader adds the key that settles the matter.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

from calibrant.messages import summarize_names

Value = TypeVar("Value", bound=Hashable)
FEWEST_ROWS = 10  # Less than that may be chance.
MOST_ROWS, SOME_ROWS, NEARLY_ALL = 0.5, 0.05, 0.9
CHANCE = 1e-6


def unknown_values(training: Counter[Value], held_back: Counter[Value], split: str) -> str | None:
    """Object to classes or categories of a held-back split that the training rows lack.

    A few new ones are normal. It objects if they fill most rows, or if they have taken the place of
    values that are common in training, as another spelling does.
    """
    if not (training and held_back):
        return None
    new = Counter({value: count for value, count in held_back.items() if value not in training})
    lost = Counter({value: count for value, count in training.items() if value not in held_back})
    new_share, lost_share = new.total() / held_back.total(), lost.total() / training.total()
    # Good and Turing: new values are about as common as those that occurred once.
    expected_share = list(training.values()).count(1) / training.total()
    if new_share < max(SOME_ROWS, 3 * expected_share):
        return None
    if new.total() < FEWEST_ROWS and (new_share < 1 or len(new) == 1):
        return None
    expected_rows = max(lost.values(), default=0) / training.total() * held_back.total()
    are_replaced = expected_rows >= FEWEST_ROWS / 2 and lost_share >= new_share / 2
    if new_share <= MOST_ROWS and not are_replaced:
        return None
    return (
        f"{new.total():,} of the {held_back.total():,} {split} rows have {_commonest(new)}, which "
        f"no training row has. The training rows have {_commonest(lost or training)}."
    )


def one_label_only(training: Counter[Value], held_back: Counter[Value], split: str) -> str | None:
    """Object to a split whose rows all have one label, as a placeholder gives them."""
    if len(held_back) != 1 or len(training) < 2 or held_back.total() < FEWEST_ROWS:
        return None
    ((label, rows),) = held_back.items()
    if (training[label] / training.total()) ** rows > CHANCE:
        return None
    return (
        f"all {rows:,} {split} rows have the label {label!r}, and the training rows have "
        f"{len(training):,} classes."
    )


def repeats_rows(rows_by_file: Mapping[Value, Sequence[int]]) -> tuple[Value, Value] | None:
    """Return two files of which one holds nearly all rows of the other, or None.

    Each row is given as a digest. Rows that recur within a file recur in others by chance, so a
    file that has many of those is not judged.
    """
    first_files: dict[int, Value] = {}
    sizes: dict[Value, int] = {}
    for file, rows in rows_by_file.items():
        distinct = set(rows)
        if len(distinct) < max(FEWEST_ROWS, NEARLY_ALL * len(rows)):
            continue
        shared = Counter(first_files[row] for row in distinct if row in first_files)
        for other, count in shared.items():
            if count >= NEARLY_ALL * min(len(distinct), sizes[other]):
                return other, file
        first_files |= dict.fromkeys(distinct, file)
        sizes[file] = len(distinct)
    return None


def _commonest(counts: Counter[Value]) -> str:
    return summarize_names([repr(value) for value, _ in counts.most_common()])
