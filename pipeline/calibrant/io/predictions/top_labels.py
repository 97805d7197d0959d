"""Reads files that hold only each sample's predicted label and the confidence in it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.predictions.raw_table import RawTable
from calibrant.io.predictions.readings import Reading
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.top_labels import TopLabels
from calibrant.io.tables.labels import Label, check_for_missing, refuse_too_many
from calibrant.messages import summarize_names

TOP_LABELS = "true label, predicted label and confidence"


def read_top_labels(
    reading: Reading, number: NDArray[Any], kept: NDArray[np.intp] | None
) -> tuple[TopLabels | Predictions, tuple[str, ...], str]:
    """Return the predictions of the `kept` rows, their classes, and what `number` was taken for."""
    table, labels, predicted = reading.table, reading.labels, reading.predicted
    assert predicted is not None
    if kept is not None and labels:
        number, labels, predicted = number[kept], labels.take(kept), predicted.take(kept)
    guesses, number = predicted.parsed, number.astype(np.float64)
    truths = []
    if labels:
        truths = labels.spelt_as(predicted)
        _check_the_truths(table, truths, set(guesses), labels.place)
    classes = sorted({*guesses, *truths}, key=lambda label: (isinstance(label, str), label))
    refuse_too_many(len(classes), table.path)
    index = {label: position for position, label in enumerate(classes)}
    guessed = np.array([index[label] for label in guesses])
    true = np.array([index[label] for label in truths]) if labels else None
    names = tuple(map(str, classes))
    if len(classes) == 2 and number.min() < 0.5:
        # Of two classes, the predicted one never has under half. So the number may be the
        # probability of one class, which is then predicted above some threshold.
        for scored in (1, 0):
            if number[guessed == scored].min(initial=1) >= number[guessed != scored].max(initial=0):
                both = [1 - number, number] if scored == 1 else [number, 1 - number]
                with np.errstate(divide="ignore"):
                    logits = np.log(np.column_stack(both))
                content = Predictions(logits, "log_probabilities", labels=true)
                return content, names, f"probabilities of the class {names[scored]}"
        table.notes.append(f"{table.path}: only two classes occur, yet a confidence is below 0.5.")
    return TopLabels(number, guessed, true, len(classes)), names, TOP_LABELS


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
        # −1 commonly marks a sample without a label.
        if isinstance(label, int) and label < 0:
            raise CalibrantError(f"{first_places[label]}: the label is {label}, which is no class.")
    numbers = [label for label in guessed if isinstance(label, int)]
    is_off_by_one = set(first_places) in ({n + 1 for n in numbers}, {n - 1 for n in numbers})
    if len(truths) > 10 and (is_off_by_one or len(never_predicted) == len(first_places)):
        true_names = summarize_names(sorted(map(repr, first_places)))
        guessed_names = summarize_names(sorted(map(repr, guessed)))
        raise CalibrantError(
            f"{table.path}: the true labels ({true_names}) and the predicted ones "
            f"({guessed_names}) do not name the classes alike."
        )
    if never_predicted:
        table.notes.append(
            f"{first_places[never_predicted[0]]}: these labels are never predicted, and count as "
            f"errors: {summarize_names(list(map(repr, never_predicted)))}."
        )
