"""The files that `calibrant predict` gives to an export that knows a model by its predictions."""

import re
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.audit.pieces import read_in_pieces
from calibrant.audit.prediction_file import PredictionFile
from calibrant.audit.readings import FEWEST_ROWS_TO_JUDGE, Declared
from calibrant.audit.score_columns import LOGITS, PROBABILITIES, ROUNDING, words
from calibrant.data.sources.records import Record
from calibrant.errors import CalibrantError
from calibrant.export.folder import TOP_LABELS
from calibrant.export.inputs import Inputs
from calibrant.imported.saved_predictions import in_the_classes_order
from calibrant.metrics.scored_set import TopLabels
from calibrant.runtime.messages import summarize_names
from calibrant.tables.cells import plain_name


def prediction_inputs(paths: list[Path], saved: dict[str, Any], classes: tuple[str, ...]) -> Inputs:
    """They are read as the kind that the export was fitted on, which a few rows may not show."""
    reading = saved["reading"]
    scores = _by_title(saved, classes) or reading["score_columns"]
    declared = Declared(reading["label_column"], scores, reading.get("predicted_column"))
    kind = "probabilities" if saved["as_probabilities"] else "logits"
    stated = None if saved["kind"] in (TOP_LABELS, "log_kernels") else kind

    def readable(file: PredictionFile, notes: list[str], is_first: bool) -> Iterator[Any]:
        """Each row's id, if it has one, and its numbers."""
        rows = _rows(file, saved, classes, is_checked=bool(stated and not reading["kind"]))
        if "of class" in file.taken_for:
            _require_the_same_column(file, saved, classes)
        if is_first:
            notes += _new_labels(file, classes) if saved["kind"] == TOP_LABELS else []
            notes += file.notes
        return zip(next(iter(file.ids.values()), repeat(None)), rows, strict=False)

    def read(path: Path, notes: list[str]) -> Iterator[Record]:
        done = 0
        for piece in read_in_pieces(path, stated, declared):
            rows = readable(piece.file, notes, not done) if piece.file else iter(())
            for at in range(piece.size):
                if at in piece.faults:
                    name, place = piece.faults[at]
                    value = CalibrantError(f"{place}: a score is missing, or is no possible one.")
                else:
                    name, value = next(rows)
                yield Record(name or f"{path}, sample {done + at + 1}", value)
            done += piece.size

    def explained(path: Path, notes: list[str]) -> Iterator[Record]:
        """`audit`'s advice names flags that `predict` lacks."""
        try:
            yield from read(path, notes)
        except CalibrantError as error:
            cause = str(error).replace("--score-columns: ", "the column ")
            cause = re.sub(r"[^.]*--kind[^.]*\.", f" The export reads {kind}.", cause)
            raise CalibrantError(cause if str(path) in cause else f"{path}: {cause}") from error

    return Inputs(paths, explained, is_single=lambda _: False)


def _by_title(saved: dict[str, Any], classes: tuple[str, ...]) -> str | None:
    """Each class's column by its name, as `--score-columns` takes them, whatever their order."""
    titles = saved.get("score_titles") or []
    is_plain = not any(re.search(r"[,=]|\.\.", each) for each in (*titles, *classes))
    are_named = all(each and not each.startswith("column ") for each in titles)
    if len(titles) != len(classes) or not (is_plain and are_named):
        return None
    return ",".join(f"{title}={name}" for title, name in zip(titles, classes, strict=True))


def _rows(
    file: PredictionFile, saved: dict[str, Any], classes: tuple[str, ...], is_checked: bool
) -> Any:
    if isinstance(top := file.content, TopLabels) != (saved["kind"] == TOP_LABELS):
        raise _other_kind(file, saved, file.taken_for)
    if isinstance(top, TopLabels):
        return [(file.classes[at], p) for at, p in zip(top.predicted, top.confidence, strict=True)]
    if (top.kind == "log_kernels") != (saved["kind"] == "log_kernels"):
        raise _other_kind(file, saved, file.taken_for)
    rows = in_the_classes_order(file, saved["reading"], classes).logits
    if saved["as_probabilities"]:
        sums = (rows := np.exp(rows)).sum(axis=1, keepdims=True)
        if is_checked and (abs(sums - 1) > ROUNDING).any():
            raise _other_kind(file, saved, "rows that do not sum to 1")
        return rows / sums if rows.max() > 1 else rows
    are_fractions = (rows.min(axis=1) >= 0) & (rows.max(axis=1) <= 1)
    if "of class" in file.taken_for:
        are_probabilities = are_fractions.all() and len(rows) >= FEWEST_ROWS_TO_JUDGE
    else:
        are_probabilities = (are_fractions & (abs(rows.sum(axis=1) - 1) <= ROUNDING)).mean() > 0.5
    if is_checked and are_probabilities:
        raise _other_kind(file, saved, "probabilities")
    return rows


def _require_the_same_column(
    file: PredictionFile, saved: dict[str, Any], classes: tuple[str, ...]
) -> None:
    """Without labels, only its name can show which class a lone column is of, and its kind."""
    title = (file.columns.scores or "").partition("=")[0]
    if plain_name(title) == plain_name((saved["reading"]["score_columns"] or "").partition("=")[0]):
        return
    if words(title) & (LOGITS if saved["as_probabilities"] else PROBABILITIES):
        raise _other_kind(file, saved, title)
    first, second = (f"_{plain_name(each)}_" in f"_{plain_name(title)}_" for each in classes[:2])
    if first and (not second or len(classes[0]) > len(classes[1])):
        raise CalibrantError(
            f"{file.path}: {title} seems to be of the class {classes[0]!r}, and the export reads "
            f"that of {classes[1]!r}. Save that one, or a column for each class."
        )


def _new_labels(file: PredictionFile, classes: tuple[str, ...]) -> list[str]:
    new = sorted({*file.classes} - {*classes})
    note = (
        f"{file.path} has labels that the audited file did not: {summarize_names(new)}. If it is "
        "of another model, the export's promises do not hold."
    )
    return [note] * bool(new)


def _other_kind(file: PredictionFile, saved: dict[str, Any], held: str) -> CalibrantError:
    kind = "probabilities" if saved["as_probabilities"] else saved["kind"].replace("_", " ")
    return CalibrantError(f"{file.path} holds {held}, but the export reads {kind}. Save those.")
