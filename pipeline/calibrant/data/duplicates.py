"""Finds the samples that duplicate training samples or each other, and so cannot certify a model.

A near-duplicate differs from its original by a little noise, as a rounded number, a re-encoded
photo or a text with another signature does. Such neighbours are far nearer than all others. So a
sample's j nearest neighbours are its near-duplicates if the next one is half as far again or more,
and if chance would seldom leave such a gap. Among independent samples in d dimensions, the chance
that the next is g times as far is g^(−jd). Rows that merely share rare categories stand apart too,
so near-duplicates must also be near in what varies freely: the pixels, the words, or the columns
with many values.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibrant.data.groups import components, sample_digests
from calibrant.data.neighbourhoods import neighbourhoods
from calibrant.data.points import Points, Spread, as_points
from calibrant.io.storage.samples import Samples
from calibrant.io.tables.cells import category_key

NEIGHBOURS = 100
LEAST_GAP = 1.5
PLAIN_GAP = 2.5
FEW = 0.05  # of the samples, which chance alone may give a copy
CHANCE = 0.005
NEAR = 0.2  # of the usual distance between two samples, which a copy lies within
MOST_AT_A_TIME = 10_000


@dataclass(frozen=True)
class Duplicates:
    """What was found for each new sample.

    `is_equal` says that a known sample has the same input, and `is_seen` that one has the same or
    nearly the same. New samples that duplicate each other share a number in `groups`.
    `suggests_more` says that the near-duplicates are real, but so faint that many others must have
    been missed.
    """

    is_equal: NDArray[np.bool_]
    is_seen: NDArray[np.bool_]
    groups: NDArray[np.int64]
    suggests_more: bool


class Near(NamedTuple):
    """A point's row, its near-duplicates' rows, its next neighbour's, and the gap to that one."""

    point: int
    copies: NDArray[np.intp]
    beyond: int
    gap: float


def find_duplicates(new: Samples, known: list[Samples]) -> Duplicates:
    """Compare new samples with each other and with `known`: the training and validation sets."""
    sets = [_coded_as(new, known[0]) if known else new, *known]
    digests = np.array([each for samples in sets for each in sample_digests(samples)], "V16")
    _, firsts, distinct = np.unique(digests, return_index=True, return_inverse=True)
    of_new, of_known = distinct[: len(new)], distinct[len(new) :]
    is_new = np.isin(np.arange(len(firsts)), of_new)
    is_known = np.isin(np.arange(len(firsts)), of_known)
    points, spread = as_points(sets)
    found = list(_near_duplicates(points[firsts], is_new, spread))
    pairs = [(each.point, copy) for each in found for copy in each.copies]
    samples, copies = np.array(pairs, np.intp).reshape(-1, 2).T
    is_seen = is_known.copy()
    is_seen[samples[is_known[copies]]] = True
    groups = components(len(firsts), samples[is_new[copies]], copies[is_new[copies]])
    suggests_more = False
    if all(each.labels is not None for each in sets) and len(found) > FEW * is_new.sum():
        labels = np.concatenate([each.known_labels for each in sets])
        suggests_more = _are_real_but_faint(found, labels[firsts])
    return Duplicates(is_known[of_new], is_seen[of_new], groups[of_new], suggests_more)


def share_of_equals(new: Samples, known: Samples) -> float:
    """Return the share of new samples whose input equals a known one's. This is quick."""
    digests = set(sample_digests(known))
    return sum(each in digests for each in sample_digests(_coded_as(new, known))) / len(new)


def _are_real_but_faint(found: list[Near], labels: NDArray[np.int64]) -> bool:
    """Real near-duplicates share their label far more often than the next neighbour does."""
    unlike_copy = sum(labels[each.point] != labels[each.copies[0]] for each in found)
    unlike_next = sum(labels[each.point] != labels[each.beyond] for each in found)
    are_real = unlike_next >= 10 + 5 * unlike_copy
    return bool(are_real and np.median([each.gap for each in found]) < PLAIN_GAP)


def _near_duplicates(points: Points, is_new: NDArray[np.bool_], spread: Spread) -> Iterator[Near]:
    """Yield the near-duplicates of each new point that has any."""
    # Imported here because it is slow to load, and an export without a promise never needs it.
    from sklearn.neighbors import NearestNeighbors

    for rows in neighbourhoods(points, MOST_AT_A_TIME):
        count, asked = min(NEIGHBOURS, len(rows) // 4), rows[is_new[rows]]
        if count < 4 or not len(asked):
            continue
        search = NearestNeighbors(n_neighbors=count + 1, algorithm="brute")
        search.fit(points[rows].astype(np.float64))
        distances, neighbours = search.kneighbors(points[asked].astype(np.float64))
        # The nearest one is the point itself, or another that is as near.
        copies = _count_near_duplicates(distances[:, 1:], spread)
        for at in np.flatnonzero(copies):
            last, own = copies[at], rows[neighbours[at]]
            gap = distances[at, last + 1] / max(distances[at, last], 1e-30)
            near = own[: last + 1]
            yield Near(asked[at], near[near != asked[at]], own[last + 1], gap)


def _count_near_duplicates(distances: NDArray[np.float64], spread: Spread) -> NDArray[np.intp]:
    """Count each point's near-duplicates. `distances` is (N, neighbours), rising along each row."""
    count = distances.shape[1]
    logs = np.log(np.maximum(distances, 1e-5 * distances[:, -1:]).clip(1e-30))
    # The number of neighbours within a distance r grows as r to the power of the dimension.
    growth = np.median(logs[:, -1] - logs[:, count // 4 - 1])
    dimension = math.log(count / (count // 4)) / max(growth, 1e-3)
    dimension = max(1, min(dimension, spread.coordinates))
    gaps, ranks = np.diff(logs, axis=1), np.arange(1, count)
    is_gap = (gaps >= math.log(LEAST_GAP)) & (ranks * dimension * gaps >= -math.log(CHANCE))
    is_gap &= distances[:, :-1] <= NEAR * math.sqrt(2 * spread.variance)
    return np.asarray((is_gap * ranks).max(axis=1))


def _coded_as(samples: Samples, others: Samples) -> Samples:
    """Number a table's categories as `others` does. Those that it lacks get further numbers."""
    if not samples.columns:
        return samples
    recoded = replace(samples, inputs=samples.inputs.copy())
    theirs = json.loads(others.columns or "")
    for name, own, values in recoded.each_column():
        if own:
            codes = {category_key(each): at for at, each in enumerate(theirs[name])}
            new_codes = [codes.get(category_key(each), -1 - at) for at, each in enumerate(own)]
            given = ~np.isnan(values)
            values[given] = np.array(new_codes)[values[given].astype(int)]
    return recoded
