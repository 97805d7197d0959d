"""Turns files of predictions into the inputs of an export that knows a model by its predictions.

The files go through the same reader as `audit`'s. They have no labels, so they are read in the form
that the export stores, and refused if they plainly have another.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.analysis.imported_predictions import in_the_order_of_classes, scores_of
from calibrant.data.sources.records import Record
from calibrant.errors import CalibrantError
from calibrant.export.inputs import Inputs
from calibrant.io.class_matching import ClassIndex, mentions
from calibrant.io.objections.scores import FEWEST_ROWS_TO_JUDGE, ROUNDING
from calibrant.io.predictions.column_names import LOGITS, PROBABILITIES, words
from calibrant.io.predictions.declared import Declared
from calibrant.io.predictions.pieces import read_in_pieces
from calibrant.io.predictions.prediction_file import PredictionFile
from calibrant.io.predictions.questions import KindError, OptionError
from calibrant.io.storage.prediction_form import PredictionForm
from calibrant.io.storage.top_labels import OUTCOMES, TopLabels
from calibrant.io.tables.cells import plain_name
from calibrant.io.tables.table import is_positional
from calibrant.messages import summarize_names

SIGNS_OF_A_DECLARATION = re.compile(r"[,=]|\.\.")  # as in A=CLASS,B=CLASS and FIRST..LAST


def prediction_inputs(paths: list[Path], form: PredictionForm, classes: tuple[str, ...]) -> Inputs:
    """The rows of files of predictions, which must have the `form` that the export was made of."""

    def read(path: Path, notes: list[str]) -> Iterator[Record]:
        # `predict` has no flags for columns or kinds, so it gives no advice on them.
        try:
            yield from _records(path, form, classes, notes)
        except KindError as error:
            raise CalibrantError(f"{error.cause} The export reads {form.numbers}.") from error
        except OptionError as error:
            raise CalibrantError(error.cause) from error

    return Inputs(paths, read, is_single=lambda _: False)


def _records(
    path: Path, form: PredictionForm, classes: tuple[str, ...], notes: list[str]
) -> Iterator[Record]:
    """Yield a record for each row. One that cannot be read has the error for its value."""
    scores = _scores_by_title(form, classes) or form.reading.score_columns
    declared = Declared(form.reading.label_column, scores, form.reading.predicted_column)
    if classes == OUTCOMES:
        declared = Declared(scores=scores, correct="correct")
    kind = None if form.has_top_labels or form.kind == "log_kernels" else form.numbers
    done = 0
    for piece in read_in_pieces(path, kind, declared):
        file = piece.file
        good_rows = _good_rows(file, form, classes) if file else iter(())
        if file and done == 0:
            notes += _notes_on_new_labels(file, form, classes) + file.notes
        for row in range(piece.size):
            if row in piece.bad_rows:
                name, place = piece.bad_rows[row]
                value = CalibrantError(f"{place}: a score is missing, or is no possible one.")
            else:
                name, value = next(good_rows)
            yield Record(name or f"{path}, sample {done + row + 1}", value)
        done += piece.size


def _scores_by_title(form: PredictionForm, classes: tuple[str, ...]) -> str | None:
    """Declare each class's column by its title, as TITLE=CLASS, so that their order may change."""
    titles = form.score_titles or ()
    if len(titles) != len(classes) or not all(titles) or any(map(is_positional, titles)):
        return None
    if any(SIGNS_OF_A_DECLARATION.search(each) for each in (*titles, *classes)):
        return None
    return ",".join(f"{title}={name}" for title, name in zip(titles, classes, strict=True))


def _good_rows(
    file: PredictionFile, form: PredictionForm, classes: tuple[str, ...]
) -> Iterator[tuple[str | None, Any]]:
    """Return each row's id, if it has one, and its value as the export takes it."""
    content = file.content
    values: Iterable[Any]
    if isinstance(content, TopLabels) != form.has_top_labels:
        raise _other_kind(file, form, file.taken_for)
    if isinstance(content, TopLabels):
        labels = ["" if file.has_flags_only else file.classes[k] for k in content.predicted]
        values = zip(labels, content.confidence, strict=True)
    else:
        values = _scores(file, form, classes)
    ids = next(iter(file.ids.values())) if file.ids else repeat(None)
    return zip(ids, values, strict=False)


def _scores(file: PredictionFile, form: PredictionForm, classes: tuple[str, ...]) -> NDArray[Any]:
    """Return the file's own numbers as (N, K), in the order of `classes`."""
    are_kernels = scores_of(file).kind == "log_kernels"
    if are_kernels != (form.kind == "log_kernels"):
        raise _other_kind(file, form, file.taken_for)
    # A single column is the second class's, whatever the classes are called. Beside a stored
    # column of predicted labels it may be the first's.
    is_of_the_second = form.has_one_score and not form.reading.predicted_column
    if not (file.has_one_score and is_of_the_second and len(classes) == 2):
        file = in_the_order_of_classes(file, form.reading, classes)
    rows = scores_of(file).logits
    # A kind that the user declared holds, whatever the numbers look like.
    may_object = not (form.reading.kind or are_kernels)
    if form.as_probabilities:
        rows = np.exp(rows)
        sums = rows.sum(axis=1, keepdims=True)
        if may_object and (abs(sums - 1) > ROUNDING).any():
            raise _other_kind(file, form, "rows that do not sum to 1")
        if rows.max() > 1:
            rows = rows / sums
    elif may_object and _look_like_probabilities(rows, file.has_one_score):
        raise _other_kind(file, form, "probabilities")
    if file.has_one_score:
        _require_the_same_column(file, form, classes)
    return rows


def _look_like_probabilities(rows: NDArray[Any], has_one_score: bool) -> bool:
    are_fractions = (rows.min(axis=1) >= 0) & (rows.max(axis=1) <= 1)
    if has_one_score:
        return bool(are_fractions.all()) and len(rows) >= FEWEST_ROWS_TO_JUDGE
    sum_to_one = abs(rows.sum(axis=1) - 1) <= ROUNDING
    return bool((are_fractions & sum_to_one).mean() > 0.5)


def _require_the_same_column(
    file: PredictionFile, form: PredictionForm, classes: tuple[str, ...]
) -> None:
    """Without labels, only its title can show which class a single column scores, and its kind."""
    title = (file.columns.scores or "").partition("=")[0]
    audited_title = (form.reading.score_columns or "").partition("=")[0]
    if plain_name(title) == plain_name(audited_title):
        return
    if words(title) & (LOGITS if form.as_probabilities else PROBABILITIES):
        raise _other_kind(file, form, title)
    first, second = classes[:2]
    # `p_not_spam` mentions both `spam` and `not spam`, and means the longer one.
    if mentions(title, first) and (not mentions(title, second) or len(first) > len(second)):
        raise CalibrantError(
            f"{file.path}: {title} seems to be of the class {first!r}, and the export reads "
            f"that of {second!r}. Save that one, or a column for each class."
        )


def _notes_on_new_labels(
    file: PredictionFile, form: PredictionForm, classes: tuple[str, ...]
) -> list[str]:
    new = sorted(ClassIndex(classes).unknown(file.classes))
    if not (form.has_top_labels and new):
        return []
    return [
        f"{file.path} has labels that the audited file did not: {summarize_names(new)}. If it is "
        "of another model, the export's promises do not hold."
    ]


def _other_kind(file: PredictionFile, form: PredictionForm, held: str) -> CalibrantError:
    kind = "probabilities" if form.as_probabilities else form.kind.replace("_", " ")
    return CalibrantError(f"{file.path} holds {held}, but the export reads {kind}. Save those.")
