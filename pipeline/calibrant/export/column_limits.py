"""What the columns of a table held in training, so that a row which is unlike that gets no answer.

A detector cannot see such a row. The network's scaling clips a wild number, and a new category or a
gap sets none of its inputs, so the features look ordinary.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.io.storage.samples import Samples
from calibrant.io.tables.cells import category_key
from calibrant.io.tables.times import holds_dates

LARGEST = 1e300  # JSON holds no infinite limit
WIDTHS_BEYOND = 0.5  # of the training range, on either side of it
FEWEST_ROWS = 50  # that show a gap or a new category to be unlikely
MOST_NEW = 0.003  # the share of ordinary rows that may be expected to bring a new category


@dataclass(frozen=True)
class Limit:
    """What one column may hold. By default that is anything but infinity.

    A side is None, and has no limit, if the training rows reached infinity there.
    """

    low: float | None = -LARGEST
    high: float | None = LARGEST
    takes_gaps: bool = True
    takes_new_categories: bool = True

    @property
    def bounds(self) -> tuple[float, float]:
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )


@dataclass(frozen=True)
class ColumnLimits:
    """`categories` has the categories that the network knows, for the columns that have any."""

    categories: dict[str, list[str]]
    limits: dict[str, Limit] = field(default_factory=dict)

    @classmethod
    def load(cls, columns: dict[str, Any], stored: dict[str, Limit]) -> Self:
        """`columns` is the network's preprocessing. A column without a stored limit takes all."""
        known = {name: each["categories"] for name, each in columns.items() if "categories" in each}
        return cls(known, {name: stored.get(name, Limit()) for name in columns})

    @classmethod
    def fit(cls, columns: dict[str, Any], train: Samples) -> Self:
        found = cls.load(columns, {})
        for name, own, values in train.each_column():
            given = values[~np.isnan(values)]
            takes_gaps = len(given) < len(values) or len(values) < FEWEST_ROWS
            if own is None:
                low, high = _widened(given[np.isfinite(given)])
                found.limits[name] = Limit(
                    None if -math.inf in given else low,
                    None if math.inf in given else high,
                    takes_gaps,
                )
                continue
            # Good and Turing: new values are about as common as those that occurred once.
            once = (np.bincount(given.astype(int)) == 1).sum()
            rate = (once + found._are_new(name, own, values).sum()) / len(values)
            is_open = rate > MOST_NEW or len(values) < FEWEST_ROWS or holds_dates(name, own)
            found.limits[name] = Limit(takes_gaps=takes_gaps, takes_new_categories=bool(is_open))
        return found

    def wild_cells(self, rows: Samples) -> dict[str, NDArray[np.bool_]]:
        """Mark the rows that break each limit, under words such as "a gap in age"."""
        found = {}
        for name, own, values in rows.each_column():
            limit = self.limits[name]
            if own is None:
                low, high = limit.bounds
                found[f"a wild number in {name}"] = (values < low) | (values > high)
            elif not limit.takes_new_categories:
                found[f"a new category in {name}"] = self._are_new(name, own, values)
            if not limit.takes_gaps:
                found[f"a gap in {name}"] = np.isnan(values)
        return {cause: flags for cause, flags in found.items() if flags.any()}

    def is_wild(self, rows: Samples) -> NDArray[np.bool_]:
        found = np.zeros(len(rows), bool)
        for flags in self.wild_cells(rows).values():
            found |= flags
        return found

    def _are_new(self, name: str, own: list[str], codes: NDArray[Any]) -> NDArray[np.bool_]:
        known = {*map(category_key, self.categories[name])}
        new = [at for at, each in enumerate(own) if category_key(each) not in known]
        return np.isin(codes, new)


def _widened(numbers: NDArray[Any]) -> tuple[float, float]:
    """Return the limits around a column's numbers, rounded so as not to reveal its extremes."""
    if not len(numbers):
        return -LARGEST, LARGEST
    low, high = float(numbers.min()), float(numbers.max())
    width = high - low
    if not width:
        return low, high
    if width > LARGEST:
        return -LARGEST, LARGEST
    step = 10.0 ** (math.floor(math.log10(width)) - 1)
    low, high = low - WIDTHS_BEYOND * width, high + WIDTHS_BEYOND * width
    return math.floor(low / step) * step, math.ceil(high / step) * step
