"""Files that hold each sample's predicted label and one number."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.labels import Labels
from calibrant.audit.raw_table import RawTable
from calibrant.audit.readings import Reading
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import TopLabels
from calibrant.runtime.messages import summarize_names
from calibrant.storage.predictions import Predictions
from calibrant.tables.labels import Label, check_for_missing, refuse_too_many

TOP_LABELS = "true label, predicted label and confidence"


def read_top_labels(
    reading: Reading, number: NDArray[Any], kept: NDArray[np.intp] | None
) -> tuple[TopLabels | Predictions, tuple[str, ...], str]:
    """The content of the `kept` rows, its classes, and what it was taken for."""
    table, labels, predicted = reading.table, reading.labels, reading.predicted
    assert predicted is not None
    if kept is not None and labels:
        number, labels, predicted = number[kept], labels.take(kept), predicted.take(kept)
    guesses, number = predicted.parsed, number.astype(np.float64)
    truths = _in_the_guesses_terms(table, labels, guesses) if labels else []
    classes = sorted({*guesses, *truths}, key=lambda label: (isinstance(label, str), label))
    refuse_too_many(len(classes), table.path)
    index = {label: at for at, label in enumerate(classes)}
    guessed = np.array([index[label] for label in guesses])
    true = np.array([index[label] for label in truths]) if labels else None
    names = tuple(map(str, classes))
    if len(classes) == 2 and number.min() < 0.5:
        # Of two classes, the predicted one never has under half. This may be one class's own.
        for which in (1, 0):
            if number[guessed == which].min(initial=1) >= number[guessed != which].max(initial=0):
                both = np.column_stack([1 - number, number][:: 1 if which else -1])
                with np.errstate(divide="ignore"):
                    content = Predictions(np.log(both), "log_probabilities", labels=true)
                return content, names, f"probabilities of the class {names[which]}"
        table.notes.append(f"{table.path}: only two classes occur, yet a confidence is below 0.5.")
    return TopLabels(number, guessed, true, len(classes)), names, TOP_LABELS


def _in_the_guesses_terms(table: RawTable, labels: Labels, guesses: list[Label]) -> list[Label]:
    """Nothing says which classes there are, so a label that is never predicted is suspect."""
    known = set(guesses)
    spelt = {str(label).casefold(): label for label in known}
    truths = [t if t in known else spelt.get(str(t).casefold(), t) for t in labels.parsed]
    places = {label: row for row, label in reversed(list(enumerate(truths)))}
    table.notes += check_for_missing({label: labels.place(row) for label, row in places.items()})
    never = sorted(places.keys() - known, key=places.__getitem__)
    for label in never:
        # −1 commonly marks a sample without a label.
        if isinstance(label, int) and label < 0:
            raise CalibrantError(
                f"{labels.place(places[label])}: the label is {label}, which is no class."
            )
    shifted = any({n + by for n in known if isinstance(n, int)} == set(places) for by in (1, -1))
    if len(truths) > 10 and (shifted or len(never) == len(places)):
        true, guessed = (summarize_names(sorted(map(repr, each))) for each in (places, known))
        raise CalibrantError(
            f"{table.path}: the true labels ({true}) and the predicted ones ({guessed}) do not "
            "name the classes alike."
        )
    if never:
        table.notes.append(
            f"{labels.place(places[never[0]])}: these labels are never predicted, and count as "
            f"errors: {summarize_names(list(map(repr, never)))}."
        )
    return truths
