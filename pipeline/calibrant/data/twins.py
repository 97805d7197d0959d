"""Copies among the samples that would certify a model: of training samples, and of each other.

A copy has an equal input, or one that differs by a little noise, as a rounded number, a re-encoded
photo or a text with another signature does. Such neighbours are far nearer than all others. So a
sample's j nearest neighbours are its copies if the next one is half as far again or more, and if
chance would seldom leave such a gap. Among independent samples in d dimensions, the chance that the
next is g times as far is g^(−jd). Rows that merely share rare categories stand apart too, so copies
must also be near in what varies freely: the pixels, the words, or the columns with many values.
"""

import json
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from calibrant.data.groups import components, sample_digests
from calibrant.data.neighbourhoods import neighbourhoods
from calibrant.storage.lazy_rows import in_pieces
from calibrant.storage.samples import Samples
from calibrant.tables.cells import category_key

NEIGHBOURS = 100
LEAST_GAP = 1.5
CHANCE = 0.005
NEAR = 0.2  # of the usual distance between two samples, which a copy lies within
MOST_LEVELS = 20  # A column with no more values than that does not vary freely.
MOST_AT_A_TIME = 10_000
MOST_DIMENSIONS = 256
THUMBNAIL = (9, 9)
WIDTH_OF_A_CATEGORY = 8
Points = NDArray[np.float32]


class Spread(NamedTuple):
    """How many coordinates vary freely, and their total variance."""

    coordinates: int
    variance: float


@dataclass(frozen=True)
class Twins:
    """For each new sample: whether a known one equals it, whether a known one is a copy of it
    (equal or near), and a number that it shares with its copies among the new ones."""

    is_equal: NDArray[np.bool_]
    is_seen: NDArray[np.bool_]
    groups: NDArray[np.int64]


def find_twins(new: Samples, known: list[Samples]) -> Twins:
    """`known` are the training and the validation set."""
    sets = [_coded_as(new, known[0]) if new.columns else new, *known]
    digests = np.array([each for samples in sets for each in sample_digests(samples)], "V16")
    _, firsts, distinct = np.unique(digests, return_index=True, return_inverse=True)
    of_new, of_known = distinct[: len(new)], distinct[len(new) :]
    is_new, is_known = (np.isin(np.arange(len(firsts)), each) for each in (of_new, of_known))
    points, spread = _points(sets)
    samples, copies = _near_pairs(points[firsts], is_new, spread)
    is_seen = is_known.copy()
    is_seen[samples[is_known[copies]]] = True
    among_new = is_new[copies]
    groups = components(len(firsts), samples[among_new], copies[among_new])
    return Twins(is_known[of_new], is_seen[of_new], groups[of_new])


def _near_pairs(points: Points, is_new: NDArray[np.bool_], spread: Spread) -> NDArray[np.intp]:
    """(2, pairs): the row of a new point, and the row of one of its near copies."""
    # Not above: it is slow to import, and an export without a promise needs none of it.
    from sklearn.neighbors import NearestNeighbors

    pairs = [np.empty((2, 0), np.intp)]
    for rows in neighbourhoods(points, MOST_AT_A_TIME):
        count, asked = min(NEIGHBOURS, len(rows) // 4), rows[is_new[rows]]
        if count < 4 or not len(asked):
            continue
        search = NearestNeighbors(n_neighbors=count + 1, algorithm="brute")
        search.fit(points[rows].astype(np.float64))
        distances, neighbours = search.kneighbors(points[asked].astype(np.float64))
        # The nearest one is the point itself, or another that is as near.
        is_copy = np.arange(count + 1) <= _number_of_copies(distances[:, 1:], spread)[:, None]
        is_copy &= rows[neighbours] != asked[:, None]
        pairs.append(np.array([asked[is_copy.nonzero()[0]], rows[neighbours[is_copy]]]))
    return np.concatenate(pairs, axis=1)


def _number_of_copies(distances: NDArray[np.float64], spread: Spread) -> NDArray[np.intp]:
    """`distances` is (N, neighbours), in rising order along each row."""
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


def _points(sets: list[Samples]) -> tuple[Points, Spread]:
    """All their samples, as vectors that lie close together for copies."""
    if sets[0].modality == "image":
        pieces = (piece for each in sets for piece in in_pieces(each.inputs))
        points = np.array([_thumbnail(image) for piece in pieces for image in piece])
        return points, _spread_of_all(points)
    points = np.concatenate([each.inputs for each in sets])
    if sets[0].modality == "text":
        from sklearn.feature_extraction.text import HashingVectorizer

        words = HashingVectorizer(n_features=MOST_DIMENSIONS, ngram_range=(1, 2), dtype=np.float32)
        points = words.transform(points).toarray()
    if sets[0].columns:
        points, spread = _table_points(points, json.loads(sets[0].columns))
    else:
        spread = _spread_of_all(points)
    if points.shape[1] > MOST_DIMENSIONS:
        # A random projection keeps the distances, roughly.
        shape = points.shape[1], MOST_DIMENSIONS
        points = points @ np.random.RandomState(0).normal(0, MOST_DIMENSIONS**-0.5, shape)
    return points.astype(np.float32), spread


def _spread_of_all(points: NDArray[Any]) -> Spread:
    return Spread(points.shape[1], float(points.var(axis=0).sum()))


def _table_points(rows: NDArray[Any], columns: dict[str, Any]) -> tuple[Points, Spread]:
    parts, free_columns = [], 0
    for categories, values in zip(columns.values(), rows.T, strict=True):
        if categories is None:
            parts.append(_scaled(values))
            free_columns += len(np.unique(values)) > MOST_LEVELS
        else:
            parts.append(_as_corners(values))
    return np.column_stack(parts), Spread(free_columns, variance=free_columns)


def _thumbnail(image: NDArray[np.uint8]) -> Points:
    picture = Image.fromarray(image[..., :3] if image.shape[2] >= 3 else image[..., 0])
    return np.asarray(picture.resize(THUMBNAIL, Image.Resampling.BOX), np.float32).ravel()


def _scaled(numbers: NDArray[Any]) -> Points:
    """In standard deviations, of all but the extremes. A gap lies at the mean."""
    given = numbers[~np.isnan(numbers)]
    if not len(given):
        return np.zeros(len(numbers), np.float32)
    usual = given.clip(*np.percentile(given, [1, 99]))
    scaled = (numbers - usual.mean()) / (usual.std() or given.std() or 1)
    return np.nan_to_num(scaled).clip(-1e6, 1e6).astype(np.float32)


def _as_corners(codes: NDArray[Any]) -> Points:
    """Each category at a corner of its own, or where there are many, in a random direction."""
    distinct, places = np.unique(codes, return_inverse=True)
    if len(distinct) <= WIDTH_OF_A_CATEGORY:
        return np.eye(len(distinct), dtype=np.float32)[places]
    directions = np.random.RandomState(0).normal(size=(len(distinct), WIDTH_OF_A_CATEGORY))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return directions.astype(np.float32)[places]


def _coded_as(samples: Samples, others: Samples) -> Samples:
    """With the other table's numbers for its categories, and further numbers for new ones."""
    inputs, theirs = samples.inputs.copy(), json.loads(others.columns or "")
    columns = json.loads(samples.columns or "")
    for values, (name, own) in zip(inputs.T, columns.items(), strict=True):
        if own:
            codes = {category_key(each): at for at, each in enumerate(theirs[name])}
            new_codes = [codes.get(category_key(each), -1 - at) for at, each in enumerate(own)]
            given = ~np.isnan(values)
            values[given] = np.array(new_codes)[values[given].astype(int)]
    return replace(samples, inputs=inputs)
