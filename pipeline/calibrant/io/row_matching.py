"""The one way in which the rows of two sources are paired: by an id, or else by their order.

Rows that are paired wrongly give plausible but wrong figures. So a pairing by id must be
unambiguous, and callers check a pairing by comparing the labels of both sides.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibrant.io.tables.cells import without_apostrophe

MOST_PATH_PARTS = 3  # a split's folder, a class's folder and a file's name


class LabelMismatch(NamedTuple):
    """The first row whose labels differ, and whether reordering the rows could remove them all."""

    row: int
    is_reordered: bool


def row_id(cell: Any) -> str:
    """Return an id without what saving adds: spaces, a spreadsheet's apostrophe, a float's `.0`."""
    return without_apostrophe(str(cell).strip()).removesuffix(".0")


def rows_by_id(wanted: Sequence[Hashable], given: Sequence[Hashable]) -> NDArray[np.intp] | None:
    """Return the row in `given` of each wanted id, or None if `given` lacks one or has repeats."""
    row_of = {name: row for row, name in enumerate(given)}
    if len(row_of) < len(given) or not row_of.keys() >= set(wanted):
        return None
    return np.array([row_of[name] for name in wanted], dtype=np.intp)


def rows_by_path(wanted: Sequence[str], given: Sequence[str]) -> NDArray[np.intp] | None:
    """Pair paths by the fewest last parts that tell them apart, since the data may have moved."""
    wanted_parts, given_parts = _parts(wanted), _parts(given)
    for depth in range(1, MOST_PATH_PARTS + 1):
        ends = [parts[-depth:] for parts in wanted_parts]
        rows = rows_by_id(ends, [parts[-depth:] for parts in given_parts])
        if rows is not None and not has_repeats(ends):
            return rows
    return None


def unmatched_rows(wanted: Sequence[Hashable], given: Sequence[Hashable]) -> list[int]:
    """Return the rows of `wanted` whose id is not in `given` exactly once."""
    counts = Counter(given)
    return [row for row, name in enumerate(wanted) if counts[name] != 1]


def has_repeats(ids: Sequence[Hashable]) -> bool:
    return len(set(ids)) < len(ids)


def label_mismatch(ours: NDArray[Any], theirs: NDArray[Any]) -> LabelMismatch | None:
    """Check a pairing by the labels of both sides, which are equally many."""
    differing = np.flatnonzero(ours != theirs)
    if not len(differing):
        return None
    return LabelMismatch(int(differing[0]), np.array_equal(np.sort(ours), np.sort(theirs)))


def _parts(paths: Sequence[str]) -> list[tuple[str, ...]]:
    return [PurePosixPath(path.replace("\\", "/")).parts for path in paths]
