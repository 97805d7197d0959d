"""Checks the Python values that a caller gives an exported model, and converts them for it.

An input of the wrong type is the caller's mistake, and raises. One that is merely missing or
damaged costs only its own answer, so it is returned among the `Faults`.
"""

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
from calibrant.io.class_matching import united_classes
from calibrant.io.storage.prediction_form import PredictionForm
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.top_labels import OUTCOMES, TopLabels
from calibrant.io.tables.cells import is_gap

Values = dict[int, Any]  # by their places among all the inputs
Faults = dict[int, CalibrantError]
ROUNDING = 1e-3  # how far from 1 the sum of a row of probabilities may lie


def as_images(values: Values, shape: Shape) -> tuple[Samples, Faults]:
    """Return the images that can be read, and why the others cannot."""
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
    """Return the texts, and an error for each missing one, as pandas makes of an empty cell."""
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
        row = np.asarray(value)
        if not (_is_vector(row, width) and np.isfinite(row).all()):
            raise CalibrantError(f"input {at} is no vector of {width} finite numbers.")
    return Samples(np.array([*values.values()], dtype=np.float32), modality="point")


def as_table(values: Values, fitted: dict[str, Any]) -> Samples:
    """Convert rows, given as mappings, to the columns that the model was `fitted` on."""
    records, headers = [], dict[tuple[str, ...], tuple[str, ...]]()
    for at, row in values.items():
        if isinstance(row, Mapping):
            titles = tuple(map(str, row))
            # Rows that share one header object have their columns looked up only once.
            row = TableRow(headers.setdefault(titles, titles), [*row.values()])
        if not isinstance(row, TableRow):
            raise CalibrantError(
                f"input {at} is no mapping from the columns' names to their cells."
            )
        records.append(Record(f"input {at}", row))
    return as_array(records, ReadOptions(key="", columns=column_kinds(fitted)))


def column_kinds(fitted: dict[str, Any]) -> dict[str, list[str] | None]:
    """Return each column's categories, or None for a column of numbers."""
    return {name: each.get("categories") for name, each in fitted.items()}


def as_predictions(values: Values, form: PredictionForm, classes: int) -> Predictions:
    """Convert the scores of a model that is known by its predictions, in this `form`."""
    assert form.kind != "top_labels"
    rows = np.array(
        [_row_of_scores(at, value, form, classes) for at, value in values.items()], float
    )
    sum_to_one = rows.min() > 0 and (abs(rows.sum(axis=1) - 1) < ROUNDING).all()
    if sum_to_one and not (form.as_probabilities or form.reading.kind):
        warnings.warn("each input sums to 1, but this export reads logits.", stacklevel=2)
    with np.errstate(divide="ignore"):
        logits: Any = np.log(rows) if form.as_probabilities else rows
    return Predictions(logits, form.kind)


def as_top_labels(values: Values, classes: list[str]) -> tuple[TopLabels, list[str]]:
    """Convert pairs of a label and a confidence, or confidences alone if no class is named.

    Also returns the classes: the export's, followed by any that the audited file lacked.
    """
    labels, confidence = [], []
    if tuple(classes) == OUTCOMES:
        values = {at: ("", each) if np.isscalar(each) else each for at, each in values.items()}
    for at, value in values.items():
        try:
            label, number = value
            is_fraction = 0 <= number <= 1
        except (TypeError, ValueError):
            is_fraction = False
        if not is_fraction:
            raise CalibrantError(f"input {at} is no pair of a label and a confidence from 0 to 1.")
        labels.append(str(label))
        confidence.append(number)
    names, predicted = united_classes(classes, labels)
    return TopLabels(np.array(confidence, float), np.array(predicted), None, len(names)), names


def _row_of_scores(at: int, value: Any, form: PredictionForm, classes: int) -> NDArray[Any]:
    row = np.asarray(value)
    # Only where a single column was audited is it known which class a single number scores.
    takes_one_number = classes == 2 and form.has_one_score and form.kind != "log_kernels"
    if takes_one_number and row.size == 1 and row.dtype.kind in "iuf":
        second = float(row.item())
        row = np.array([1 - second if form.as_probabilities else 0, second])
    fits = _is_vector(row, classes) and np.isfinite(row.max())
    if fits and form.as_probabilities:
        are_logarithms = row.max() <= 0 and abs(np.exp(row).sum() - 1) < ROUNDING
        if are_logarithms:
            row = np.exp(row)
        fits = row.min() >= 0 and 0 < row.max() <= 1
    if not fits:
        raise CalibrantError(f"input {at} is no vector of {classes} {form.numbers}.")
    return row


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
