"""Draws the validation and test sets, seeded and stratified, and holds classes out.

A change in which rows are drawn would retrain every user's models, so the draws must stay fixed.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.class_matching import ClassIndex
from calibrant.io.storage.samples import Samples
from calibrant.messages import nearest


def stratified_order(
    labels: NDArray[np.int64], seed: int, sizes: NDArray[np.int64] | None = None
) -> NDArray[np.intp]:
    """A random order of the rows in which every stretch holds the classes in proportion.

    With `sizes`, each row stands for so many samples.
    """
    # RandomState, unlike Generator, promises the same numbers in every NumPy release.
    shuffled = np.random.RandomState(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    sizes = np.ones(len(labels), np.int64) if sizes is None else sizes
    counts = np.bincount(labels, sizes)
    starts = np.cumsum(counts) - counts
    position = np.empty(len(labels))
    middles = sizes[by_class].cumsum() - sizes[by_class] / 2 - starts[labels[by_class]]
    position[by_class] = middles / counts[labels[by_class]]
    return shuffled[np.argsort(position[shuffled], kind="stable")]


def set_aside(samples: Samples, count: int, seed: int) -> NDArray[np.bool_]:
    """Flag about `count` samples: the latest ones, or else a stratified draw.

    A group, or a set of related samples, is never divided.
    """
    labels = samples.known_labels
    groups = samples.related if samples.groups is None else samples.groups
    if samples.times is not None:
        member_of = _latest_first(samples.times, groups)
        order = np.arange(member_of.max() + 1)
    elif groups is None:
        return np.isin(np.arange(len(labels)), stratified_order(labels, seed)[:count])
    else:
        # In the order of their first rows, so that renaming a group changes no split.
        _, firsts, member_of = np.unique(groups, return_index=True, return_inverse=True)
        member_of = firsts.argsort().argsort()[member_of]
        # A group counts for its rarest class, which is the one that a split could lose.
        rarest_first = np.lexsort((labels, np.bincount(labels)[labels]))
        of_group = labels[rarest_first[np.unique(member_of[rarest_first], return_index=True)[1]]]
        # Look-alikes come in clusters of very different sizes, which would upset the proportions.
        sizes = np.bincount(member_of) if samples.groups is None else None
        order = stratified_order(of_group, seed, sizes)
    if len(order) < 2:
        key, units = ("group", "groups") if samples.times is None else ("time", "different times")
        raise CalibrantError(
            f"params.yaml: data.{key}_column: there are too few {units} to give training, "
            "validation and testing one each. Name a column with more."
        )
    totals = np.bincount(member_of)[order[:-1]].cumsum()
    return np.isin(member_of, order[: 1 + np.abs(totals - count).argmin()])


def _latest_first(times: NDArray[np.float64], groups: NDArray[np.int64] | None) -> NDArray[np.intp]:
    """Each sample's rank among the distinct times. A group has the time of its first sample."""
    if groups is not None:
        distinct, member_of = np.unique(groups, return_inverse=True)
        starts = np.full(len(distinct), np.inf)
        np.minimum.at(starts, member_of, times)
        times = starts[member_of]
    return np.unique(-times, return_inverse=True)[1]


def some_rows(labels: NDArray[np.int64], count: int) -> NDArray[np.intp]:
    """Pick at most `count` rows, with the classes in proportion. Every study picks the same."""
    return np.sort(stratified_order(labels, 0)[:count])


def at_most(samples: Samples, count: int | None) -> Samples:
    if count is None or count >= len(samples):
        return samples
    labels = np.zeros(len(samples), np.int64) if samples.labels is None else samples.labels
    return samples.take(some_rows(labels, count))


def split_validation(
    pool: Samples, validation_size: float, train_size: float | None, seed: int
) -> tuple[Samples, Samples]:
    """Training and validation samples. The validation set does not depend on `train_size`.

    A size below 1 is a share of the pool. A validation split that came with the data is kept.
    """
    order = stratified_order(pool.known_labels, seed)
    validation_count = sample_count(validation_size, len(pool))
    chosen = pool.is_validation
    has_structure = any(each is not None for each in (pool.groups, pool.related, pool.times))
    if has_structure and (chosen is None or not chosen.any()):
        chosen = set_aside(pool, validation_count, seed) if validation_count < len(pool) else None
    if chosen is not None and chosen.any():
        order = order[np.argsort(~chosen[order], kind="stable")]
        validation_count = int(chosen.sum())
    left = len(pool) - validation_count
    if left < 2:
        raise CalibrantError(
            f"params.yaml: data.validation_size: {validation_count} of the {len(pool)} training "
            f"samples leaves too few to train on. Try {max(1, len(pool) // 5)}."
        )
    train_count = left if train_size is None else sample_count(train_size, len(pool))
    if train_count > left:
        raise CalibrantError(
            f"params.yaml: data.train_size: {train_count} is more than the {left} samples that "
            f"validation leaves. Use {left} or fewer, or null for all."
        )
    validation = pool.take(np.sort(order[:validation_count]))
    train = pool.take(np.sort(order[validation_count:][:train_count]))
    lost = np.setdiff1d(pool.known_labels, train.known_labels)
    if len(lost):
        raise CalibrantError(
            f"params.yaml: data: the class '{pool.classes[lost[0]]}' is left with no training "
            "sample. Raise train_size, lower validation_size, or list it in held_out_classes."
        )
    return train, validation


def hold_out(samples: Samples, held_out: list[int | str]) -> tuple[Samples, Samples]:
    """Return the kept samples, with classes renumbered, and the held-out ones without labels."""
    is_kept = np.ones(len(samples.classes), dtype=bool)
    is_kept[[_class_index(label, samples.classes) for label in held_out]] = False
    if is_kept.sum() < 2:
        raise CalibrantError(
            f"params.yaml: data: {is_kept.sum()} of the {len(is_kept)} classes would be trained "
            "on, and a classifier needs two. Check held_out_classes and the labels."
        )
    rows = is_kept[samples.known_labels]
    kept = samples.take(rows)
    labels = (np.cumsum(is_kept, dtype=np.int64) - 1)[kept.known_labels]
    classes = tuple(name for name, keep in zip(samples.classes, is_kept, strict=True) if keep)
    outside = replace(samples.take(~rows), labels=None, classes=())
    return replace(kept, labels=labels, classes=classes), outside


def sample_count(size: float, pool: int) -> int:
    """A `size` below 1 is a share of the pool, and any other is a count."""
    return max(1, round(size * pool)) if size < 1 else int(size)


def _class_index(label: int | str, classes: tuple[str, ...]) -> int:
    key = "params.yaml: data.held_out_classes"
    if isinstance(label, str):
        position = ClassIndex(classes).find(label)
        if position is None:
            raise CalibrantError(f"{key}: no class is named '{label}'. {nearest(label, classes)}")
        return position
    if label >= len(classes):
        raise CalibrantError(f"{key}: there is no class {label}. The last is {len(classes) - 1}.")
    return label
