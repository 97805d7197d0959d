"""Turns images, texts and table rows into short vectors, for the search for near-duplicates.

Images become thumbnails, texts hashed word counts, and columns are standardised. No model is
needed, and near-duplicates end up close together.
"""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from calibrant.io.storage.lazy_rows import in_pieces
from calibrant.io.storage.samples import Samples

MOST_LEVELS = 20  # A column with no more values than that does not vary freely.
MOST_DIMENSIONS = 256
THUMBNAIL = (9, 9)
WIDTH_OF_A_CATEGORY = 8
Points = NDArray[np.float32]


class Spread(NamedTuple):
    """How many coordinates vary freely, and their total variance."""

    coordinates: int
    variance: float


def as_points(sets: list[Samples]) -> tuple[Points, Spread]:
    """Return the vectors of all these sets' samples, one set after another, and their spread."""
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
    """Standardise a column, with its extremes left out of the statistics. A gap becomes 0."""
    given = numbers[np.isfinite(numbers)]
    if not len(given):
        return np.zeros(len(numbers), np.float32)
    usual = given.clip(*np.percentile(given, [1, 99]))
    scaled = (numbers - usual.mean()) / (usual.std() or given.std() or 1)
    return np.nan_to_num(scaled).clip(-1e6, 1e6).astype(np.float32)


def _as_corners(codes: NDArray[Any]) -> Points:
    """Encode categories one-hot, or if there are many, each as a random unit vector."""
    distinct, places = np.unique(codes, return_inverse=True)
    if len(distinct) <= WIDTH_OF_A_CATEGORY:
        return np.eye(len(distinct), dtype=np.float32)[places]
    directions = np.random.RandomState(0).normal(size=(len(distinct), WIDTH_OF_A_CATEGORY))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return directions.astype(np.float32)[places]
