"""Reads images, texts or vectors from an `.npz` file, as Keras and MedMNIST save them."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data.groups import GroupColumnError, group_of
from calibrant.data.pictures import Picture
from calibrant.data.sources.records import ReadOptions, Record, Records, not_read
from calibrant.errors import CalibrantError
from calibrant.io.storage.lazy_rows import in_pieces
from calibrant.io.storage.npz import DAMAGE, read_npz
from calibrant.io.tables.cells import plain_name
from calibrant.io.tables.labels import LABEL_NAMES, is_one_hot, parse_label, pop_class_names
from calibrant.io.tables.split_names import split_named

INPUT_NAMES = ("x", "images", "image", "inputs", "data", "texts", "text", "features", "arr_0")
CHANNELS = (1, 3, 4)
OVERSHOOT = 2  # Resizing can take a pixel of 1 somewhat above it.


def read_array_file(path: Path, split: str | None, options: ReadOptions) -> Records:
    try:
        arrays = read_npz(path, lazy_from_dimensions=3)
    except DAMAGE as error:
        raise CalibrantError(
            f"{path} is corrupt, or holds Python objects ({error}). Save plain arrays with "
            "numpy.savez."
        ) from error
    inputs = _declared_arrays(path, arrays, "text_column", options, {})
    inputs = inputs or _usual_arrays(path, arrays, INPUT_NAMES, "inputs", "Keep one.")
    labels = _declared_arrays(path, arrays, "label_column", options, inputs)
    if options.labelled and not labels:
        advice = f"Name one in {options.key}.label_column."
        labels = _usual_arrays(path, arrays, (*LABEL_NAMES, "arr_1"), "labels", advice)
    if None in inputs and "train" in inputs:
        raise CalibrantError(
            f"{path} has both {inputs[None]} and {inputs['train']}, which may hold the same "
            "samples. Keep one."
        )
    if options.is_the_data and "test" in inputs and "test" not in labels and labels:
        # It has no labels, as a competition's has not, and is listed as not read.
        del inputs["test"]
    if not inputs or (options.labelled and inputs.keys() - labels.keys()):
        raise CalibrantError(
            f"{path} needs arrays named x and y, or x_train, y_train, x_test and y_test. It has: "
            f"{', '.join(arrays)}."
        )
    found = Records(classes=pop_class_names(arrays))
    groups = _declared_arrays(path, arrays, "group_column", options, inputs)
    times = _declared_arrays(path, arrays, "time_column", options, inputs)
    used = {*inputs.values(), *labels.values(), *groups.values(), *times.values()}
    unknown = [f"{path}, {key}" for key in arrays if key not in used]
    found.notes += not_read(unknown, "unused array")
    for own_split, key in inputs.items():
        values = _values(arrays[key], f"{path}, {key}")
        targets = _targets(arrays[labels[own_split]]) if options.labelled else [None] * len(values)
        members = np.ravel(arrays[groups[own_split]]).tolist() if groups else [None] * len(values)
        moments = [*map(str, np.ravel(arrays[times[own_split]]))] if times else [None] * len(values)
        for names, each in ((labels, targets), (groups, members), (times, moments)):
            if len(each) != len(values):
                raise CalibrantError(
                    f"{path}: {key} has {len(values):,} rows, and {names[own_split]} {len(each):,}."
                )
        for row, (value, target, member) in enumerate(zip(values, targets, members, strict=True)):
            place, label = f"{path}, {key}, row {row}", None
            if options.labelled:
                label = parse_label(target, f"{path}, {labels[own_split]}, row {row}")
            group = group_of(member, place) if groups else None
            found.records.append(
                Record(place, value, label, own_split or split, group, moments[row])
            )
    if not found.records:
        raise CalibrantError(f"{path} has no rows.")
    return found


def _declared_arrays(
    path: Path, arrays: dict[str, Any], key: str, options: ReadOptions, inputs: dict[Any, str]
) -> dict[str | None, str]:
    """Return each split's array by the name that a `key` such as `label_column` gives."""
    name = getattr(options, key)
    if not name:
        return {}
    found = _keys(arrays, (plain_name(str(name)),))
    if not found and options.certifies and key == "time_column":
        return {}
    if not found or inputs.keys() - found.keys():
        error_class = GroupColumnError if key == "group_column" else CalibrantError
        where = f"params.yaml: {options.key}.{key}" if options.key else "--text-column"
        raise error_class(
            f"{where}: {path} needs an array named {name} for each split. It has: "
            f"{', '.join(arrays)}."
        )
    return found


def _usual_arrays(
    path: Path, arrays: dict[str, Any], names: tuple[str, ...], what: str, advice: str
) -> dict[str | None, str]:
    """Return each split's array with one of these names. Two for one split are refused."""
    found = _keys(arrays, names)
    rivals = _keys({key: None for key in arrays if key not in found.values()}, names)
    for split, rival in rivals.items():
        raise CalibrantError(f"{path}: {found[split]} or {rival} could hold the {what}. {advice}")
    return found


def _keys(arrays: dict[str, Any], names: tuple[str, ...]) -> dict[str | None, str]:
    """Return each split's array with one of these names, as in `x_train` or `trainX`."""
    keys: dict[str | None, str] = {}
    for key in arrays:
        words = re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower())
        splits = [split for word in words if (split := split_named(word))]
        if "_".join(word for word in words if not split_named(word)) in names:
            keys.setdefault(splits[0] if splits else None, key)
    return keys


def _targets(array: Any) -> list[Any]:
    values = np.atleast_1d(np.asarray(array))
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    elif values.ndim == 2 and is_one_hot(values):
        values = values.argmax(axis=1)
    targets: list[Any] = values.tolist()
    return targets


def _values(array: Any, place: str) -> list[Any]:
    """Return an array's rows as texts, feature vectors or pictures, according to its shape."""
    shape, kind = array.shape, array.dtype.kind
    if len(shape) == 1 and kind in "US":
        return [t.decode(errors="replace") if kind == "S" else t for t in array.tolist()]
    if len(shape) not in (2, 3, 4) or kind not in "biuf" or 0 in shape:
        raise CalibrantError(
            f"{place} is {array.dtype} of shape {shape}. It must hold texts (N), feature vectors "
            "(N, D) or images (N, height, width) or (N, height, width, channels)."
        )
    low, high = _range(array, place)
    if len(shape) == 2:
        return list(array.astype(np.float32))
    channels_first = len(shape) == 4 and shape[3] not in CHANNELS
    if channels_first:
        channels, height, width = shape[1:]
    else:
        height, width = shape[1:3]
        channels = shape[3] if len(shape) == 4 else 1
    if channels not in CHANNELS:
        raise CalibrantError(f"{place} has the shape {shape}: images have 1, 3 or 4 channels.")
    if low < 0 or high > 255:
        raise CalibrantError(
            f"{place} has values from {low:g} to {high:g}. Save pixels from 0 to 255, or from 0 "
            "to 1, before any standardisation."
        )
    scale = 255 if high <= OVERSHOOT and kind in "bf" else 1

    def pixels(row: int) -> NDArray[np.uint8]:
        image = np.asarray(array[row : row + 1])[0]
        image = np.moveaxis(image, 0, 2) if channels_first else np.atleast_3d(image)
        if image.dtype == np.uint8:
            return image
        return (image * float(scale)).round().clip(0, 255).astype(np.uint8)

    size = (height, width, min(channels, 3))
    return [Picture(f"{place}, row {row}", partial(pixels, row), size) for row in range(shape[0])]


def _range(array: Any, place: str) -> tuple[float, float]:
    if array.dtype == np.uint8:
        return 0, 255
    low, high, done = np.inf, -np.inf, 0
    for piece in in_pieces(array):
        finite = np.isfinite(piece).reshape(len(piece), -1).all(axis=1)
        if not finite.all():
            raise CalibrantError(
                f"{place}, row {done + finite.argmin()}: a value is NaN or infinite. Correct or "
                "remove the row."
            )
        low, high, done = min(low, piece.min()), max(high, piece.max()), done + len(piece)
    return float(low), float(high)
