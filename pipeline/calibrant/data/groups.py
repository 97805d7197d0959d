"""Samples that belong together, such as a patient's, and so must share a split."""

import hashlib
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.storage.samples import Samples
from calibrant.tables.cells import is_gap

KEY = "params.yaml: data.group_column"
NO_COLUMNS = (
    f"{KEY}: this data has no table to take the groups from. For images, add one beside them that "
    "has each image's path and its group."
)


def group_of(cell: Any, place: str) -> int:
    """The same in every file. `P7` is `p7`, and `007` is `7.0`."""
    if is_gap(cell):
        raise CalibrantError(f"{place} has no group. Give it one, which may be its own.")
    name = re.sub(r"^0*(\d+)(\.0*)?$", r"\1", str(cell).strip().casefold())
    digest = hashlib.sha256(name.encode(errors="replace")).digest()
    return int.from_bytes(digest[:8], signed=True)


def require_groups_apart(train: Samples, test: Samples) -> None:
    """In the splits that came with the data."""
    if train.groups is None or test.groups is None:
        raise CalibrantError(NO_COLUMNS)
    mend = "Move each group into one split, or remove the splits, and Calibrant cuts them."
    _refuse_shared(train, test, f"the training and the test split. {mend}")
    if (own := train.is_validation) is not None:
        mend = "Set data.validation_split to recut."
        _refuse_shared(train.take(~own), train.take(own), f"training and validation. {mend}")


def one_of_each(groups: NDArray[np.int64]) -> NDArray[np.intp]:
    """A random row of each group. Unlike all rows, these are independent of each other."""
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
