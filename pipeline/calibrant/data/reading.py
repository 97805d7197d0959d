"""Reads the data set that a `name` and a `path` in params.yaml stand for, and checks it.

The path is a user's own file or folder, or a source file, which lists a built-in set's downloads.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.data.groups import require_groups_apart
from calibrant.data.pictures import resized
from calibrant.data.sources.assembly import NO_TIMES, assemble_one
from calibrant.data.sources.data_files import read_file
from calibrant.data.sources.digits import read_digits
from calibrant.data.sources.download import cached_path, fetch
from calibrant.data.sources.local import read_local
from calibrant.data.sources.moons import read_moons, read_ring
from calibrant.data.sources.records import ReadOptions
from calibrant.data.sources.source_files import BUILT_IN, Download, is_source_file, read_source_file
from calibrant.data.sources.svhn import read_svhn
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples
from calibrant.io.tables.formats import file_format

OFFLINE = {"digits": read_digits, "moons": read_moons, "ring": read_ring}
BUILT_IN_CLASS_COUNTS = {
    "digits": 10,
    "cifar10": 10,
    "cifar100": 100,
    "svhn": 10,
    "20newsgroups": 20,
}


def read_data(name: str, path: Path, **options: Any) -> dict[str, Samples]:
    """Return the training and test splits, with labels and one list of classes.

    `options` are those of `ReadOptions`.
    """
    if name in BUILT_IN:
        # Its splits must stay those that published figures were measured on.
        options |= {"independent": True, "is_built_in": True}
    splits = _read(name, path, ReadOptions(**options))
    side = options.get("image_size")
    if side and splits["train"].modality == "image":
        splits = {
            split: replace(each, inputs=resized(each.inputs, (side, side, each.inputs.shape[3])))
            for split, each in splits.items()
        }
    train, test = splits["train"], splits["test"]
    if options.get("group_column"):
        require_groups_apart(train, test)
    if options.get("time_column") and train.times is None:
        raise CalibrantError(NO_TIMES)
    if train.inputs.shape[1:] != test.inputs.shape[1:]:
        raise CalibrantError(
            f"{path}: training inputs have shape {train.inputs.shape[1:]}, and test inputs "
            f"{test.inputs.shape[1:]}. Give both one shape."
        )
    if any(first != second for first, second in zip(train.classes, test.classes, strict=False)):
        raise CalibrantError(f"{path}: the training and test files list different classes.")
    labels = np.concatenate([train.known_labels, test.known_labels])
    classes = max(train.classes, test.classes, key=len) or tuple(map(str, range(labels.max() + 1)))
    if labels.min() < 0 or labels.max() >= len(classes):
        raise CalibrantError(f"{path} is corrupt: a label is outside 0 to {len(classes) - 1}.")
    _check_name(name, classes, path, "data")
    return {split: replace(samples, classes=classes) for split, samples in splits.items()}


def like(data: Samples) -> dict[str, Any]:
    """Return the options that read a further set as the study's data was read."""
    shape = data.inputs.shape[1:] if data.modality == "image" else None
    return {
        "shape": shape,
        "modality": data.modality,
        "columns": json.loads(data.columns or "null"),
    }


def read_ood(name: str, path: Path, key: str, **options: Any) -> Samples:
    """Return a set's test split, without labels. `key` is its place in params.yaml."""
    samples = _read(name, path, ReadOptions(key, labelled=False, **options))["test"]
    if samples.classes:
        _check_name(name, samples.classes, path, key)
    return replace(samples, labels=None, classes=())


def read_labelled(name: str, path: Path, key: str, **options: Any) -> Samples:
    """Return a set's test split, or all of it if it has no splits, with its own classes."""
    samples = _read(name, path, ReadOptions(key, test_only=True, **options))["test"]
    if samples.labels is None:
        raise CalibrantError(f"params.yaml: {key}: this set has no labels. Use it under `ood`.")
    return samples


def needs_download(path: Path) -> bool:
    """Whether `read_data` would use the network."""
    downloads = read_source_file(path).downloads if is_source_file(path) else []
    return not all(cached_path(download).is_file() for download in downloads)


def _read(name: str, path: Path, options: ReadOptions) -> dict[str, Samples]:
    if not is_source_file(path):
        return read_local(path, name, options)
    splits, key = options.splits, options.key
    downloads = read_source_file(path).downloads
    if name == "ring" and key == "data":
        raise CalibrantError("params.yaml: data.name: the ring has no labels. Use it under `ood`.")
    if name in OFFLINE and not downloads:
        return {split: OFFLINE[name](split) for split in splits}
    if not downloads:
        raise CalibrantError(
            f"params.yaml: {key}.path: {path} has no download. Name your own data."
        )
    if missing := set(splits) - {split for each in downloads for split in each.splits}:
        raise CalibrantError(f"{path} lists no download for the `{min(missing)}` split.")
    found: dict[str, Samples] = {}
    for download in downloads:
        if wanted := tuple(split for split in splits if split in download.splits):
            found |= _read_download(download, name, wanted[0], options)
    return found


def _read_download(
    download: Download, name: str, split: str, options: ReadOptions
) -> dict[str, Samples]:
    file = fetch(download, options.key)
    if len(download.splits) > 1:
        return read_local(file, name, options)
    if file_format(file) == "matlab":
        return {split: read_svhn(file)}
    return {split: assemble_one(file, read_file(file, split, options), options)}


def _check_name(name: str, classes: tuple[str, ...], path: Path, key: str) -> None:
    expected = BUILT_IN_CLASS_COUNTS.get(name, len(classes))
    if len(classes) != expected:
        raise CalibrantError(
            f"{path} has {len(classes)} classes, and {name} has {expected}. "
            f"Correct {key}.path or {key}.name in params.yaml."
        )
