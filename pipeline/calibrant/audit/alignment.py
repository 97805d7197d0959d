"""Lining up files of predictions on the same samples, so that tests can be paired."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.prediction_file import PredictionFile
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import ScoredSet, TopLabels
from calibrant.runtime.messages import summarize_names
from calibrant.storage.predictions import Predictions
from calibrant.tables.cells import plain_name

# A table library numbers the rows anew whatever their order, so these columns prove nothing.
POSITIONS = ("unnamed:_0", "index_level_0")


def with_common_classes(files: list[PredictionFile]) -> list[PredictionFile]:
    """In the first file's order. If any has top labels alone, all are cut down to theirs."""
    files = [_spelt_as(files[0], each) for each in files]
    if all(isinstance(each.content, Predictions) for each in files):
        return [_with_columns_of(files[0], each) for each in files]
    classes = tuple(dict.fromkeys(name for each in files for name in each.classes))
    return [_as_top_labels(each, classes) for each in files]


def in_the_order_of(first: PredictionFile, other: PredictionFile) -> PredictionFile:
    if (size := _size(first)) != _size(other):
        raise CalibrantError(
            f"{first.path} has {size:,} samples, and {other.path} {_size(other):,}. Models are "
            "compared on the same samples."
        )
    rows = _matched_rows(first, other)
    other = other if rows is None else _take(other, rows)
    ours, theirs = labels_in(first), labels_in(other)
    if ours is None or theirs is None or np.array_equal(ours, theirs):
        return other
    at = int((ours != theirs).argmax())
    where = (
        f"sample {at + 1:,} is {first.classes[ours[at]]!r} in one and "
        f"{other.classes[theirs[at]]!r} in the other"
    )
    if rows is None and Counter(ours.tolist()) == Counter(theirs.tolist()):
        raise CalibrantError(
            f"{other.path} has its samples in another order than {first.path}: {where}. Save both "
            "in one order, or give both a column `id`."
        )
    raise CalibrantError(
        f"{other.path} has other labels than {first.path}: {where}. Models are compared on the "
        "same samples, with the same labels."
    )


def _matched_rows(first: PredictionFile, other: PredictionFile) -> NDArray[np.intp] | None:
    """By a column that names each sample once. None leaves the rows in their order."""
    repeated = []
    for column in (name for name in first.ids if name in other.ids and name not in POSITIONS):
        wanted, rows = first.ids[column], {name: at for at, name in enumerate(other.ids[column])}
        distinct = min(len({*wanted}), len(rows))
        # A column of few values names a run or a batch, and not the samples.
        if wanted == other.ids[column] or distinct <= len(wanted) / 2:
            continue
        if distinct < len(wanted):
            repeated.append(column)
            continue
        if missing := [name for name in wanted if name not in rows]:
            raise CalibrantError(
                f"{other.path} has other samples than {first.path}: it lacks the {column} "
                f"{summarize_names(list(map(repr, missing)))}."
            )
        return np.array([rows[name] for name in wanted])
    if repeated:
        raise CalibrantError(
            f"{other.path} and {first.path} differ in their column {repeated[0]}, and it cannot "
            "match their rows, since some of its values occur twice. Give each sample its own."
        )
    return None


def _spelt_as(first: PredictionFile, other: PredictionFile) -> PredictionFile:
    """`Sea lion` is `sea_lion`, unless either file has two classes that differ only so."""
    ours, theirs = ({plain_name(name): name for name in f.classes} for f in (first, other))
    if len(ours) < len(first.classes) or len(theirs) < len(other.classes):
        return other
    return replace(other, classes=tuple(ours.get(key, name) for key, name in theirs.items()))


def _with_columns_of(first: PredictionFile, other: PredictionFile) -> PredictionFile:
    ours, theirs, content = first.classes, other.classes, other.content
    assert isinstance(content, Predictions)
    if len(ours) != len(theirs):
        raise CalibrantError(
            f"{first.path} has {len(ours)} classes, and {other.path} {len(theirs)}."
        )
    # Numbered columns stand for the same classes as named ones, by position.
    is_numbered = any(all(map(str.isdecimal, each)) for each in (ours, theirs))
    if ours == theirs or (is_numbered and {*ours} != {*theirs}):
        return replace(other, classes=ours)
    if {*ours} != {*theirs}:
        lacking = summarize_names([repr(name) for name in ours if name not in theirs])
        raise CalibrantError(
            f"{other.path} has other classes than {first.path}: it lacks {lacking}."
        )
    columns = np.array([theirs.index(name) for name in ours])
    labels = None if content.labels is None else np.argsort(columns)[content.labels]
    moved = replace(content, logits=content.logits[:, columns], labels=labels)
    return replace(other, content=moved, classes=ours)


def _as_top_labels(file: PredictionFile, classes: tuple[str, ...]) -> PredictionFile:
    top = file.content if isinstance(file.content, TopLabels) else ScoredSet(file.content)
    positions = {name: at for at, name in enumerate(classes)}
    index, labels = np.array([positions[name] for name in file.classes]), labels_in(file)
    true = None if labels is None else index[labels]
    content = TopLabels(top.confidence, index[top.predicted], true, len(classes))
    return replace(file, content=content, classes=classes)


def _take(file: PredictionFile, rows: NDArray[np.intp]) -> PredictionFile:
    if isinstance(content := file.content, Predictions):
        return replace(file, content=content.take(rows))
    labels = None if content.true is None else content.true[rows]
    arrays = content.confidence[rows], content.predicted[rows]
    return replace(file, content=TopLabels(*arrays, labels, content.classes))


def labels_in(file: PredictionFile) -> NDArray[Any] | None:
    return file.content.labels if isinstance(file.content, Predictions) else file.content.true


def _size(file: PredictionFile) -> int:
    return len(file.content.logits if isinstance(file.content, Predictions) else file.content)
