"""What a caller gives an exported model, checked and turned into what its network reads."""

import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from calibrant.data.pictures import Picture, Shape, decoded
from calibrant.data.sources.records import ReadOptions, Record, TableRow
from calibrant.data.sources.table_rows import as_array
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import TopLabels
from calibrant.storage.predictions import Predictions
from calibrant.storage.samples import Samples
from calibrant.tables.cells import category_key, is_gap

Values = dict[int, Any]  # by their places among all the inputs
Faults = dict[int, CalibrantError]
ROUNDING = 1e-3  # of a row of probabilities' sum


def as_images(values: Values, shape: Shape) -> tuple[Samples, Faults]:
    """Those that can be read, and why the others cannot."""
    pictures, faults = dict[int, Picture](), Faults()
    for at, value in values.items():
        if not isinstance(value, str | os.PathLike):
            pictures[at] = _picture(value, f"input {at}")
            continue
        try:
            pictures[at] = Picture.of(str(value), os.fspath(value))
        except CalibrantError as error:
            faults[at] = error
    with suppress(CalibrantError):
        return Samples(np.asarray(decoded([*pictures.values()], shape))), faults
    # An image that is cut short shows only when it is decoded.
    images = []
    for at, picture in pictures.items():
        try:
            images.append(picture.pixels(shape))
        except CalibrantError as error:
            faults[at] = error
    return Samples(np.array(images, np.uint8)), faults


def as_texts(values: Values) -> tuple[Samples, Faults]:
    """A missing text, as pandas makes of an empty cell, costs only its own row."""
    faults = Faults()
    for at, value in values.items():
        if isinstance(value, str):
            continue
        if not is_gap(value):
            raise CalibrantError(f"input {at} is no text, and the model reads texts.")
        faults[at] = CalibrantError(f"input {at} is missing.")
    return Samples.of_texts([values[at] for at in values if at not in faults]), faults


def as_points(values: Values, width: int) -> Samples:
    for at, value in values.items():
        if not (_is_vector(row := np.asarray(value), width) and np.isfinite(row).all()):
            raise CalibrantError(f"input {at} is no vector of {width} finite numbers.")
    return Samples(np.array([*values.values()], dtype=np.float32), modality="point")


def as_table(values: Values, fitted: dict[str, Any]) -> Samples:
    records, headers = [], dict[tuple[str, ...], tuple[str, ...]]()
    for at, row in values.items():
        if isinstance(row, Mapping):
            titles = tuple(map(str, row))
            row = TableRow(headers.setdefault(titles, titles), [*row.values()])
        if not isinstance(row, TableRow):
            raise CalibrantError(
                f"input {at} is no mapping from the columns' names to their cells."
            )
        records.append(Record(f"input {at}", row))
    return as_array(records, ReadOptions(key="", columns=column_kinds(fitted)))


def column_kinds(fitted: dict[str, Any]) -> dict[str, list[str] | None]:
    return {name: each.get("categories") for name, each in fitted.items()}


def as_predictions(values: Values, saved: dict[str, Any], classes: int) -> Predictions:
    """Of a model that is known by its predictions alone, and of the same kind as those.

    Of two classes, a single number is the second one's. Logarithms may stand for probabilities.
    """
    are_probabilities = saved["as_probabilities"]
    rows = np.empty((len(values), classes))
    for into, (at, value) in zip(rows, values.items(), strict=True):
        row = np.asarray(value)
        if classes == 2 and row.size == 1 and row.dtype.kind in "iuf":
            row = np.array(_of_both_classes(float(row.item()), saved))
        fits = _is_vector(row, classes) and np.isfinite(row.max())
        if fits and are_probabilities and row.max() <= 0 and abs(np.exp(row).sum() - 1) < ROUNDING:
            row = np.exp(row)
        if not fits or (are_probabilities and not row.min() >= 0 < row.max() <= 1):
            wanted = "probabilities" if are_probabilities else "logits"
            raise CalibrantError(f"input {at} is no vector of {classes} {wanted}.")
        into[:] = row
    sum_to_one = rows.min() > 0 and (abs(rows.sum(axis=1) - 1) < ROUNDING).all()
    if sum_to_one and not (are_probabilities or saved["reading"]["kind"]):
        warnings.warn("each input sums to 1, but this export reads logits.", stacklevel=2)
    with np.errstate(divide="ignore"):
        logits: Any = np.log(rows) if are_probabilities else rows
    return Predictions(logits, saved["kind"])


def as_top_labels(values: Values, classes: list[str]) -> tuple[TopLabels, list[str]]:
    """With the names of its classes: the export's, and any that the audited file lacked."""
    names, predicted, confidence = list(classes), [], []
    places = {category_key(name): at for at, name in enumerate(classes)}
    places |= {name: at for at, name in enumerate(classes)}
    for at, value in values.items():
        try:
            label, number = value
            is_fraction = 0 <= number <= 1
        except (TypeError, ValueError):
            is_fraction = False
        if not is_fraction:
            raise CalibrantError(f"input {at} is no pair of a label and a confidence from 0 to 1.")
        if (name := str(label)) not in places:
            places[name] = places.get(category_key(name), len(names))
        if places[name] == len(names):
            names.append(name)
        predicted.append(places[name])
        confidence.append(number)
    return TopLabels(np.array(confidence, float), np.array(predicted), None, len(names)), names


def _of_both_classes(number: float, saved: dict[str, Any]) -> list[float]:
    """Only where one number was audited. Otherwise nothing says which class it is of."""
    titles = saved.get("score_titles") or (saved["reading"]["score_columns"] or ",").split(",")
    if len(titles) > 1 or saved["kind"] == "log_kernels":
        return [number]
    return [1 - number, number] if saved["as_probabilities"] else [0, number]


def _is_vector(row: NDArray[Any], width: int) -> bool:
    return row.shape == (width,) and row.dtype.kind in "biuf"


def _picture(value: Any, place: str) -> Picture:
    if isinstance(value, Picture):
        return value
    if isinstance(value, Image.Image):
        return Picture(place, lambda: value, (value.height, value.width, 3))
    pixels = np.atleast_3d(value)
    if np.ndim(value) not in (2, 3) or pixels.dtype != np.uint8 or pixels.shape[2] not in (1, 3, 4):
        raise CalibrantError(
            f"{place} is no image. Give a path, a PIL image, or a uint8 array of shape (height, "
            "width) or (height, width, channels)."
        )
    return Picture(place, lambda: pixels, pixels.shape)
