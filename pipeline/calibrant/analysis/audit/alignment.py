"""Brings several files of predictions into one order of classes and samples.

Models are compared with paired tests, and a calibrator is applied column by column, so both would
silently go wrong on files that merely differ in their order.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.class_matching import ClassIndex, order_by_name, united_classes
from calibrant.io.predictions.prediction_file import PredictionFile
from calibrant.io.predictions.top_labels import as_flags
from calibrant.io.row_matching import label_mismatch, rows_by_id, unmatched_rows
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.top_labels import OUTCOMES, TopLabels
from calibrant.messages import summarize_names
from calibrant.metrics.scored_set import ScoredSet

# A table library numbers the rows anew whatever their order, so these columns prove nothing.
POSITIONS = ("unnamed:_0", "index_level_0")


def with_common_classes(files: list[PredictionFile]) -> list[PredictionFile]:
    """Give all files the classes of the first, in its order.

    If one file has only top labels, every file is reduced to its top labels. If one says only
    whether each answer is right, every file is reduced to that.
    """
    if all(isinstance(each.content, Predictions) for each in files):
        return [with_columns_of(files[0], each) for each in files]
    if any(each.has_flags_only for each in files):
        return [_as_flags(each) for each in files]
    classes: list[str] = []
    positions = []
    for file in files:
        classes, own_positions = united_classes(classes, file.classes)
        positions.append(np.array(own_positions))
    return [
        _as_top_labels(file, own_positions, tuple(classes))
        for file, own_positions in zip(files, positions, strict=True)
    ]


def with_columns_of(first: PredictionFile, other: PredictionFile) -> PredictionFile:
    """Return `other` with its scores in the order of `first`'s classes. Both have every score."""
    ours, theirs = first.classes, other.classes
    if len(ours) != len(theirs):
        raise CalibrantError(
            f"{first.path} has {len(ours)} classes, and {other.path} {len(theirs)}."
        )
    # A single column without labels is the second class's, whatever that class is called.
    if other.has_one_score and other.labels is None:
        return replace(other, classes=ours)
    order = order_by_name(theirs, ours)
    if order is not None:
        return other.with_class_order(order, ours)
    # Numbered columns stand for the same classes as named ones, by position.
    if all(map(str.isdecimal, ours)) or all(map(str.isdecimal, theirs)):
        return replace(other, classes=ours)
    lacking = summarize_names([repr(name) for name in ClassIndex(theirs).unknown(ours)])
    raise CalibrantError(f"{other.path} has other classes than {first.path}: it lacks {lacking}.")


def in_the_order_of(first: PredictionFile, other: PredictionFile) -> PredictionFile:
    """Return `other` with its samples in the order of `first`, whose labels it must share."""
    if len(first) != len(other):
        raise CalibrantError(
            f"{first.path} has {len(first):,} samples, and {other.path} {len(other):,}. Models are "
            "compared on the same samples."
        )
    rows = _matched_rows(first, other)
    if rows is not None:
        other = _take(other, rows)
    ours, theirs = first.labels, other.labels
    if ours is None or theirs is None:
        return other
    mismatch = label_mismatch(ours, theirs)
    if mismatch is None:
        return other
    where = (
        f"sample {mismatch.row + 1:,} is {first.classes[ours[mismatch.row]]!r} in one and "
        f"{other.classes[theirs[mismatch.row]]!r} in the other"
    )
    if rows is None and mismatch.is_reordered:
        raise CalibrantError(
            f"{other.path} has its samples in another order than {first.path}: {where}. Save both "
            "in one order, or give both a column `id`."
        )
    raise CalibrantError(
        f"{other.path} has other labels than {first.path}: {where}. Models are compared on the "
        "same samples, with the same labels."
    )


def _matched_rows(first: PredictionFile, other: PredictionFile) -> NDArray[np.intp] | None:
    """Pair the rows by a column of ids that both have, or return None to keep their order."""
    with_repeats = []
    for column, wanted in first.ids.items():
        given = other.ids.get(column)
        if given is None or given == wanted or column in POSITIONS:
            continue
        distinct = min(len(set(wanted)), len(set(given)))
        # A column of few values names a run or a batch, and not the samples.
        if distinct <= len(wanted) / 2:
            continue
        if distinct < len(wanted):
            with_repeats.append(column)
            continue
        rows = rows_by_id(wanted, given)
        if rows is None:
            missing = [repr(wanted[row]) for row in unmatched_rows(wanted, given)]
            raise CalibrantError(
                f"{other.path} has other samples than {first.path}: it lacks the {column} "
                f"{summarize_names(missing)}."
            )
        return rows
    if with_repeats:
        raise CalibrantError(
            f"{other.path} and {first.path} differ in their column {with_repeats[0]}, and it "
            "cannot match their rows, since some of its values occur twice. Give each sample its "
            "own."
        )
    return None


def answers_of(file: PredictionFile) -> TopLabels | ScoredSet:
    """Return what has each sample's predicted class and confidence, for either kind of file."""
    return file.content if isinstance(file.content, TopLabels) else ScoredSet(file.content)


def _as_top_labels(
    file: PredictionFile, positions: NDArray[np.intp], classes: tuple[str, ...]
) -> PredictionFile:
    """`positions` has the place of each of the file's own classes in `classes`."""
    top = answers_of(file)
    true = None if file.labels is None else positions[file.labels]
    content = TopLabels(top.confidence, positions[top.predicted], true, len(classes))
    return replace(file, content=content, classes=classes)


def _as_flags(file: PredictionFile) -> PredictionFile:
    top = answers_of(file)
    is_right = None if file.labels is None else top.correct
    return replace(file, content=as_flags(top.confidence, is_right), classes=OUTCOMES)


def _take(file: PredictionFile, rows: NDArray[np.intp]) -> PredictionFile:
    content = file.content
    if isinstance(content, Predictions):
        return replace(file, content=content.take(rows))
    true = None if content.true is None else content.true[rows]
    taken = TopLabels(content.confidence[rows], content.predicted[rows], true, content.classes)
    return replace(file, content=taken)
