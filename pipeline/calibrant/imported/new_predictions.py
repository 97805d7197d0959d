"""The files that `calibrant predict` gives to an export that knows a model by its predictions."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.audit.prediction_file import PredictionFile, read_in_pieces
from calibrant.audit.readings import FEWEST_ROWS_TO_JUDGE, Declared
from calibrant.audit.score_columns import ROUNDING
from calibrant.data.sources.records import Record
from calibrant.errors import CalibrantError
from calibrant.export.folder import TOP_LABELS
from calibrant.export.inputs import Inputs
from calibrant.imported.saved_predictions import in_the_classes_order
from calibrant.metrics.scored_set import TopLabels


def prediction_inputs(paths: list[Path], saved: dict[str, Any], classes: tuple[str, ...]) -> Inputs:
    """They are read as the kind that the export was fitted on, which a few rows may not show."""
    reading = saved["reading"]
    declared = Declared(
        reading["label_column"], reading["score_columns"], reading.get("predicted_column")
    )
    kind = "probabilities" if saved["as_probabilities"] else "logits"
    stated = None if saved["kind"] in (TOP_LABELS, "log_kernels") else kind

    def read(path: Path, notes: list[str]) -> Iterator[Record]:
        done = 0
        for piece in read_in_pieces(path, stated, declared):
            rows = _rows(piece, saved, classes, is_checked=bool(stated and not reading["kind"]))
            counted = (f"{path}, sample {done + n + 1}" for n in range(len(rows)))
            yield from map(Record, next(iter(piece.ids.values()), counted), rows)
            notes += piece.notes * (not done)
            done += len(rows)

    def explained(path: Path, notes: list[str]) -> Iterator[Record]:
        """`audit`'s advice names flags that `predict` lacks."""
        try:
            yield from read(path, notes)
        except CalibrantError as error:
            cause = str(error).replace("--score-columns: ", "the column ")
            cause = re.sub(r"[^.]*--kind[^.]*\.", f" The export reads {kind}.", cause)
            raise CalibrantError(cause if str(path) in cause else f"{path}: {cause}") from error

    return Inputs(paths, explained, is_single=lambda _: False)


def _rows(
    file: PredictionFile, saved: dict[str, Any], classes: tuple[str, ...], is_checked: bool
) -> Any:
    if isinstance(top := file.content, TopLabels) != (saved["kind"] == TOP_LABELS):
        raise _other_kind(file, file.taken_for)
    if isinstance(top, TopLabels):
        return [(file.classes[at], p) for at, p in zip(top.predicted, top.confidence, strict=True)]
    if (top.kind == "log_kernels") != (saved["kind"] == "log_kernels"):
        raise _other_kind(file, file.taken_for)
    rows = in_the_classes_order(file, saved["reading"], classes).logits
    if saved["as_probabilities"]:
        sums = (rows := np.exp(rows)).sum(axis=1, keepdims=True)
        if is_checked and (abs(sums - 1) > ROUNDING).any():
            raise _other_kind(file, "rows that do not sum to 1")
        return rows / sums if rows.max() > 1 else rows
    are_fractions = (rows.min(axis=1) >= 0) & (rows.max(axis=1) <= 1)
    if "of class" in file.taken_for:
        are_probabilities = are_fractions.all() and len(rows) >= FEWEST_ROWS_TO_JUDGE
    else:
        are_probabilities = (are_fractions & (abs(rows.sum(axis=1) - 1) <= ROUNDING)).mean() > 0.5
    if is_checked and are_probabilities:
        raise _other_kind(file, "probabilities")
    return rows


def _other_kind(file: PredictionFile, held: str) -> CalibrantError:
    return CalibrantError(
        f"{file.path} holds {held}, and the export was fitted on another kind. Save it as that."
    )
