"""Which columns of numbers belong to classes. The others are set aside, and reported."""

import os
import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.kinds import ROUNDING
from calibrant.audit.raw_table import INDEX, RawTable, score_rank
from calibrant.errors import CalibrantError
from calibrant.tables.rows import plain_name

NUMBERED = re.compile(r"(\D*?)(\d+)")
NO_CLASS = re.compile(r"loss|nll|entropy|uncertainty|margin|correct|fold|epoch|seed|weight|.*_id")
ROWS_LOOKED_AT = 200
PLAIN_NAMES = 3  # the ranks of logit, prob and softmax. That of score comes next


def is_whole(values: NDArray[Any]) -> bool:
    return bool(np.isfinite(values).all() and np.array_equal(values, np.rint(values)))


def sum_to_one(values: NDArray[Any]) -> bool:
    return bool(np.allclose(values[:ROWS_LOOKED_AT].sum(axis=1), 1, atol=ROUNDING))


def drop_index(table: RawTable) -> None:
    """A first column that is unnamed beside named ones, or that counts the rows."""
    count, width = table.numbers.shape
    if width < 2 and "" not in table.names:
        return
    first = table.numbers[:, 0]
    counts_rows = first[0] in (0, 1) and np.array_equal(first, first[0] + np.arange(count))
    # In a few rows, labels may count too.
    if table.names[:1] == [""] or (counts_rows and count > max(width + 1, 10)):
        name = "".join(table.names[:1]) or INDEX
        table.others[name] = table.take_numbers(0)


def choose_class_columns(table: RawTable, labels: list[Any]) -> None:
    """A column that a label names is always a class's."""
    named = {plain_name(label) for label in {each for each in labels if isinstance(each, str)}}
    is_named = {name for name in table.names if plain_name(name) in named and not name.isdecimal()}
    if table.names and not is_named:
        best = min(map(score_rank, table.names))
        # Where rows sum to 1, `score` may be one class among others.
        if best < PLAIN_NAMES or (best == PLAIN_NAMES and not sum_to_one(table.numbers)):
            table.keep_columns([at for at, n in enumerate(table.names) if score_rank(n) == best])
        _keep_numbered(table)
    if sum_to_one(table.numbers):
        return
    some, width = table.numbers[:ROWS_LOOKED_AT], table.numbers.shape[1]
    fractions = np.any(some != np.rint(some), axis=0)
    odd = ~fractions & (np.ptp(some, axis=0) > 0) & fractions.any() & (len(some) > 10)
    if width > 2 and len(some) > 10:
        with np.errstate(invalid="ignore"):
            odd |= (np.abs(some.sum(axis=1, keepdims=True) - some - 1) < ROUNDING / 3).all(axis=0)
    for at, name in enumerate(table.names):
        odd[at] = name not in is_named and (odd[at] or bool(NO_CLASS.fullmatch(plain_name(name))))
    table.keep_columns(np.flatnonzero(~odd).tolist())


def _keep_numbered(table: RawTable) -> None:
    """Of `z0, z1, time`, the first two, by their numbers."""
    matches = [NUMBERED.fullmatch(plain_name(name)) for name in table.names]
    prefixes = Counter(match[1] for match in matches if match)
    prefix = max(prefixes, key=prefixes.__getitem__, default="")
    chosen = sorted((int(m[2]), at) for at, m in enumerate(matches) if m and m[1] == prefix)
    counts = [number for number, _ in chosen] in (
        [*range(len(chosen))],
        [*range(1, len(chosen) + 1)],
    )
    columns = [at for _, at in chosen]
    # `healthy, type1, type2` are three classes.
    one_whole = len(columns) < len(matches) and sum_to_one(table.numbers)
    if len(chosen) > 1 and counts and not one_whole and (prefix or 2 * len(chosen) > len(matches)):
        table.keep_columns(columns)


def look_like_classes(table: RawTable) -> bool:
    """Beside a predicted label and a confidence, other columns may be anything."""
    return not table.names or sum_to_one(table.numbers) or bool(_common_prefix(table.names))


def class_names(table: RawTable, count: int) -> tuple[str, ...]:
    if len(table.classes) == count:
        return table.classes
    if len(table.names) != count:
        return tuple(map(str, range(count)))
    if len(set(table.names)) < count:
        twice = Counter(table.names).most_common(1)[0][0]
        raise CalibrantError(f"{table.path} has two columns named {twice}.")
    numbered = [match for name in table.names if (match := NUMBERED.fullmatch(plain_name(name)))]
    if len({match[2] for match in numbered}) == count and len({m[1] for m in numbered}) == 1:
        return tuple(match[2] for match in numbered)
    prefix = re.sub(r"[^\s_.:-]+$", "", _common_prefix(table.names))
    return tuple(name.removeprefix(prefix) for name in table.names)


def _common_prefix(names: list[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071 (these are no paths)
