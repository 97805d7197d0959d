"""Reads files that hold only the confidence in each answer, and not a score for every class."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.predictions.raw_table import RawTable
from calibrant.io.predictions.readings import Reading
from calibrant.io.storage.top_labels import OUTCOMES, TopLabels
from calibrant.io.tables.cells import is_gap
from calibrant.io.tables.labels import Label, check_for_missing, refuse_too_many
from calibrant.messages import summarize_names

TOP_LABELS = "true label, predicted label and confidence"
FLAGGED = "the confidences in answers"


def as_flags(confidence: NDArray[np.float64], is_right: NDArray[np.bool_] | None) -> TopLabels:
    """Return answers as top labels of the OUTCOMES. `is_right` is None for an unlabelled set."""
    first = np.zeros(len(confidence), np.int64)
    if is_right is None:
        return TopLabels(confidence, first, None, len(OUTCOMES))
    return TopLabels(confidence, np.where(is_right, 0, 1), first, len(OUTCOMES))


def read_top_labels(
    reading: Reading, kept: NDArray[np.intp] | None
) -> tuple[TopLabels, tuple[str, ...]]:
    """Return the predictions of the `kept` rows, and their classes."""
    table, labels, predicted = reading.table, reading.labels, reading.predicted
    assert predicted is not None
    confidence = reading.confidence
    if kept is not None and labels:
        confidence, labels, predicted = confidence[kept], labels.take(kept), predicted.take(kept)
    guesses, truths = predicted.parsed, []
    if labels:
        truths = labels.parsed
        _check_the_truths(table, truths, set(guesses), labels.place)
    classes = sorted({*guesses, *truths}, key=lambda label: (isinstance(label, str), label))
    refuse_too_many(len(classes), table.path)
    index = {label: position for position, label in enumerate(classes)}
    guessed = np.array([index[label] for label in guesses])
    true = np.array([index[label] for label in truths]) if labels else None
    if len(classes) == 2 and confidence.min() < 0.5:
        table.notes.append(f"{table.path}: only two classes occur, yet a confidence is below 0.5.")
    return TopLabels(confidence, guessed, true, len(classes)), tuple(map(str, classes))


def _check_the_truths(
    table: RawTable, truths: list[Label], guessed: set[Label], place: Callable[[int], str]
) -> None:
    """Nothing says which classes there are, so a label that is never predicted is suspect."""
    first_places: dict[Label, str] = {}
    for row, label in enumerate(truths):
        if label not in first_places:
            first_places[label] = place(row)
    table.notes += check_for_missing(first_places)
    never_predicted = [label for label in first_places if label not in guessed]
    for label in never_predicted:
        # −1, `?` or `NA` commonly marks a sample without a label.
        if is_gap(label) or (isinstance(label, int) and label < 0):
            raise CalibrantError(
                f"{first_places[label]}: the label is {label!r}, which is no class. Remove the "
                "samples that have no label."
            )
    if never_predicted:
        table.notes.append(
            f"{first_places[never_predicted[0]]}: these labels are never predicted, and count as "
            f"errors: {summarize_names(list(map(repr, never_predicted)))}."
        )
