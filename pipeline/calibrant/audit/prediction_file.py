"""What a file of predictions means: which columns are classes, labels and confidences."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.audit.array_tables import array_table
from calibrant.audit.columns import (
    choose_class_columns,
    class_names,
    drop_index,
    is_whole,
    look_like_classes,
    sum_to_one,
)
from calibrant.audit.kinds import as_logits
from calibrant.audit.labels import Labels, class_indices, labels_of
from calibrant.audit.raw_table import RawTable, parquet_table, role_of
from calibrant.audit.text_tables import text_table
from calibrant.audit.top_labels import read_top_labels
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import TopLabels
from calibrant.runtime.messages import nearest_path, summarize_names
from calibrant.storage.predictions import Predictions
from calibrant.tables.formats import file_format, refuse_if_huge
from calibrant.tables.labels import refuse_too_many
from calibrant.tables.rows import plain_name

NOT_READ = {
    "archive": "is compressed, or an archive. Unpack it first",
    "json": "is JSON. Save it as a table",
    "matlab": "is a MATLAB file. Save its arrays with numpy.savez",
}


@dataclass(frozen=True)
class PredictionFile:
    path: Path
    content: Predictions | TopLabels
    classes: tuple[str, ...]
    taken_for: str
    notes: list[str]
    ids: dict[str, list[str]] = field(default_factory=dict)  # the columns that name the samples


def read_table(path: Path) -> RawTable:
    if not path.is_file():
        problem = (
            "is a folder."
            if path.is_dir()
            else f"does not exist. {nearest_path(Path(), str(path))}"
        )
        raise CalibrantError(f"'{path}' {problem}")
    refuse_if_huge(path)
    kind = file_format(path)
    if kind in ("npy", "npz"):
        return array_table(path, kind)
    if kind in ("parquet", "text"):
        return parquet_table(path) if kind == "parquet" else text_table(path)
    raise CalibrantError(
        f"{path} {NOT_READ.get(kind, 'is empty, or in an unknown format')}. `audit` reads .npz, "
        ".npy, CSV, TSV, Parquet and numpy.savetxt text."
    )


def read_prediction_file(
    path: Path, labels_file: Path | None, kind: str | None, option: str | None, is_paired: bool
) -> PredictionFile:
    """`option` is the one that gives this file's labels; an OOD set has none, and needs none.

    A file that `is_paired` with other models' has a use for its ids.
    """
    table = read_table(path)
    own = table.take_other("label")
    predicted, confidence = table.take_other("predicted"), table.take_other("confidence")
    drop_index(table)
    named = {plain_name(k): v for k, v in table.others.items() if role_of(k) == "name" and v}
    ids = {column: [str(each).strip() for each in names] for column, names in named.items()}
    given = labels_of(read_table(labels_file), table) if labels_file else None
    if own is predicted is confidence is None and not (table.names or kind):
        own, predicted, confidence = _unnamed_top_labels(table)
    if own is None and confidence is None:
        own = _unnamed_labels(table, given, kind)
    labels = given or (Labels(own, table.place) if own is not None else None)
    choose_class_columns(table, labels.cells if labels else [])
    width = table.numbers.shape[1]
    if predicted is None and width + (confidence is not None) == 1:
        # Hugging Face's pipelines call the predicted class `label`, beside its `score`.
        other = own if given else table.take_other("label")
        if other and labels and Labels(other, table.place).parsed() != labels.parsed():
            predicted, own = other, None
    if predicted and confidence is None and width == 1 and "logit" not in table.hint.lower():
        confidence, width = table.take_numbers(0), 0
    has_classes = width > (confidence is not None) and not (
        predicted and confidence and not look_like_classes(table)
    )
    if option is None:
        labels = None
    elif labels is None:
        raise CalibrantError(
            f"{path} has no labels. Add a column or an array named `label`, or give {option} FILE."
        )
    unused = [name for name in table.others if not (is_paired and plain_name(name) in ids)]
    unused += [] if has_classes else table.names
    unused += ["its own labels"] * bool(given and own)
    table.notes += [f"{path}: not used: {summarize_names(unused)}."] if unused else []
    if has_classes:
        return replace(_with_every_class(table, labels, kind), ids=ids)
    if confidence is None or (predicted is None and labels):
        raise CalibrantError(
            f"{path} has neither a column for each class, nor the columns true_label, pred_label "
            "and confidence."
        )
    found = read_top_labels(table, labels, predicted or [0] * len(confidence), confidence)
    return PredictionFile(path, *found, table.notes, ids)


def _with_every_class(table: RawTable, labels: Labels | None, kind: str | None) -> PredictionFile:
    refuse_too_many(table.numbers.shape[1], table.path)
    logits, logit_kind, taken_for = as_logits(table, kind)
    classes = class_names(table, logits.shape[1])
    indices = class_indices(labels, classes, table) if labels else None
    if indices is not None and (absent := sorted({*range(len(classes))} - {*indices.tolist()})):
        named = summarize_names([classes[at] for at in absent])
        table.notes.append(
            f"{table.path}: no label is of {named}. If such a column is no class's, remove it."
        )
    content = Predictions(logits, logit_kind, labels=indices)
    return PredictionFile(table.path, content, classes, taken_for, table.notes)


def _unnamed_top_labels(table: RawTable) -> tuple[Any, Any, Any]:
    numbers, texts = table.numbers, [values for values in table.others.values() if any(values)]
    if not numbers.shape[1] or is_whole(numbers[:, -1]) or not is_whole(numbers[:, :-1]):
        return None, None, None
    if numbers.shape[1] == 3:
        return table.take_numbers(0), table.take_numbers(0), table.take_numbers(0)
    if numbers.shape[1] == 1 and len(texts) == 2:
        table.others.clear()
        return texts[0], texts[1], table.take_numbers(0)
    return None, None, None


def _unnamed_labels(table: RawTable, given: Labels | None, kind: str | None) -> list[Any] | None:
    """A column of whole numbers at either end, beside columns of fractions."""
    width = table.numbers.shape[1]
    for column in (0, -1) if width > 1 else ():
        values = table.numbers[:, column]
        rest = table.numbers[:100, 1:] if column == 0 else table.numbers[:100, :-1]
        # A class that is never predicted has a column of zeros, which is no column of labels.
        if is_whole(values) and np.ptp(values) and not is_whole(rest):
            name = table.names[column] if table.names else ("first" if column == 0 else "last")
            if sum_to_one(table.numbers) or (given and kind):
                continue
            role = "left out" if given else "taken for the labels"
            table.notes.append(f"{table.path}: the column of whole numbers ({name}) was {role}.")
            return table.take_numbers(column)
    return None
