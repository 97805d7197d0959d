"""Groups of samples that belong together, such as one patient's, and so must share a split."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.storage.lazy_rows import in_pieces
from calibrant.io.storage.samples import Samples
from calibrant.io.tables.cells import is_gap

KEY = "params.yaml: data.group_column"
NO_COLUMNS = (
    f"{KEY}: this data has no table to take the groups from. For images, add one beside them that "
    "has each image's path and its group."
)


class GroupColumnError(CalibrantError):
    """The data does not give each sample's group in the way that `data.group_column` says."""


def group_of(cell: Any, place: str) -> int:
    """Return a group's number, which is the same in every file. `P7` is `p7`; `007` is `7.0`."""
    if is_gap(cell):
        raise CalibrantError(f"{place} has no group. Give it one, which may be its own.")
    name = re.sub(r"^0*(\d+)(\.0*)?$", r"\1", str(cell).strip().casefold())
    digest = hashlib.sha256(name.encode(errors="replace")).digest()
    return int.from_bytes(digest[:8], signed=True)


def groups_of(cells: Sequence[Any]) -> NDArray[np.int64]:
    """Return the group of each cell of a column. A row with a gap is a group of its own."""
    found = [row if is_gap(cell) else group_of(cell, "") for row, cell in enumerate(cells)]
    return np.array(found, dtype=np.int64)


def sample_digests(samples: Samples) -> list[bytes]:
    if samples.modality == "text":
        contents = (text.strip().encode(errors="replace") for text in samples.inputs)
    else:
        contents = (row.tobytes() for piece in in_pieces(samples.inputs) for row in piece)
    return [hashlib.sha256(content).digest()[:16] for content in contents]


def equal_inputs(samples: Samples) -> NDArray[np.int64]:
    """For each sample, the first row that has the same input."""
    firsts: dict[bytes, int] = {}
    digests = enumerate(sample_digests(samples))
    return np.array([firsts.setdefault(digest, row) for row, digest in digests], dtype=np.int64)


def joined(first: NDArray[np.int64], second: NDArray[np.int64]) -> NDArray[np.int64]:
    """Merge two groupings: samples that share a group in either end up in one, transitively."""
    rows, leaders = np.arange(len(first)), []
    for groups in (first, second):
        _, firsts, member_of = np.unique(groups, return_index=True, return_inverse=True)
        leaders.append(firsts[member_of])
    return components(len(rows), np.tile(rows, 2), np.concatenate(leaders))


def components(count: int, starts: NDArray[np.intp], ends: NDArray[np.intp]) -> NDArray[np.int64]:
    """Number the connected components of `count` rows, linked from `starts` to `ends`."""
    # Imported here because it is slow to load, and most data never needs it.
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(count, count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], dtype=np.int64)


def require_groups_apart(train: Samples, test: Samples) -> None:
    """Raise if a group has samples in two of the splits that came with the data."""
    if train.groups is None or test.groups is None:
        raise GroupColumnError(NO_COLUMNS)
    advice = "Move each group into one split, or remove the splits, and Calibrant cuts them."
    _refuse_shared(train, test, f"the training and the test split. {advice}")
    if (own := train.is_validation) is not None:
        advice = "Set data.validation_split to recut."
        _refuse_shared(train.take(~own), train.take(own), f"training and validation. {advice}")


def one_of_each(groups: NDArray[np.int64]) -> NDArray[np.intp]:
    """Pick a random row of each group. Unlike all rows, these are independent of each other."""
    shuffled = np.random.RandomState(0).permutation(len(groups))
    return np.sort(shuffled[np.unique(groups[shuffled], return_index=True)[1]])


def _refuse_shared(first: Samples, second: Samples, where: str) -> None:
    assert first.groups is not None
    assert second.groups is not None
    shared, ours, theirs = np.intersect1d(first.groups, second.groups, return_indices=True)
    if len(shared):
        example = ""
        if first.names is not None and second.names is not None:
            example = f", such as that of {first.names[ours[0]]} and {second.names[theirs[0]]},"
        raise CalibrantError(f"{KEY}: {len(shared):,} groups{example} have samples in both {where}")
