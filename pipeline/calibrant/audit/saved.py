"""What a file of predictions means: which columns are classes, labels and confidences."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.audit.array_grid import array_grid
from calibrant.audit.columns import (
    choose_class_columns,
    class_names,
    drop_index,
    is_whole,
    look_like_classes,
    sum_to_one,
)
from calibrant.audit.grid import Grid, parquet_grid
from calibrant.audit.kinds import as_logits
from calibrant.audit.labels import Labels, class_indices, labels_of
from calibrant.audit.text_grid import text_grid
from calibrant.audit.top_labels import read_top_labels
from calibrant.data.records import some
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import TopLabels
from calibrant.storage.predictions import Predictions
from calibrant.suggestions import nearest_path
from calibrant.tabular.formats import file_format, refuse_if_huge
from calibrant.tabular.labels import refuse_too_many

NOT_READ = {
    "archive": "is compressed, or an archive. Unpack it first",
    "json": "is JSON. Save it as a table",
    "matlab": "is a MATLAB file. Save its arrays with numpy.savez",
}


@dataclass(frozen=True)
class Saved:
    path: Path
    content: Predictions | TopLabels
    classes: tuple[str, ...]
    taken_for: str
    notes: list[str]


def read_grid(path: Path) -> Grid:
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
        return array_grid(path, kind)
    if kind in ("parquet", "text"):
        return parquet_grid(path) if kind == "parquet" else text_grid(path)
    raise CalibrantError(
        f"{path} {NOT_READ.get(kind, 'is empty, or in an unknown format')}. `audit` reads .npz, "
        ".npy, CSV, TSV, Parquet and numpy.savetxt text."
    )


def read_saved(path: Path, labels_file: Path | None, kind: str | None, option: str | None) -> Saved:
    """`option` is the one that gives this file's labels; an OOD set has none, and needs none."""
    grid = read_grid(path)
    own = grid.take_other("label")
    predicted, confidence = grid.take_other("predicted"), grid.take_other("confidence")
    drop_index(grid)
    given = labels_of(read_grid(labels_file), grid) if labels_file else None
    if own is predicted is confidence is None and not (grid.names or kind):
        own, predicted, confidence = _unnamed_top_labels(grid)
    if own is None and confidence is None:
        own = _unnamed_labels(grid, given, kind)
    labels = given or (Labels(own, grid.place) if own is not None else None)
    choose_class_columns(grid, labels.cells if labels else [])
    width = grid.numbers.shape[1]
    if predicted is None and width + (confidence is not None) == 1:
        # Hugging Face's pipelines call the predicted class `label`, beside its `score`.
        other = own if given else grid.take_other("label")
        if other and labels and Labels(other, grid.place).parsed() != labels.parsed():
            predicted, own = other, None
    if predicted and confidence is None and width == 1 and "logit" not in grid.hint.lower():
        confidence, width = grid.take_numbers(0), 0
    has_classes = width > (confidence is not None) and not (
        predicted and confidence and not look_like_classes(grid)
    )
    if option is None:
        labels = None
    elif labels is None:
        raise CalibrantError(
            f"{path} has no labels. Add a column or an array named `label`, or give {option} FILE."
        )
    unused = [*grid.others, *([] if has_classes else grid.names)]
    unused += ["its own labels"] * bool(given and own)
    grid.notes += [f"{path}: not used: {some(unused)}."] if unused else []
    if has_classes:
        return _with_every_class(grid, labels, kind)
    if confidence is None or (predicted is None and labels):
        raise CalibrantError(
            f"{path} has neither a column for each class, nor the columns true_label, pred_label "
            "and confidence."
        )
    found = read_top_labels(grid, labels, predicted or [0] * len(confidence), confidence)
    return Saved(path, *found, grid.notes)


def _with_every_class(grid: Grid, labels: Labels | None, kind: str | None) -> Saved:
    refuse_too_many(grid.numbers.shape[1], grid.path)
    logits, logit_kind, taken_for = as_logits(grid, kind)
    classes = class_names(grid, logits.shape[1])
    indices = class_indices(labels, classes, grid) if labels else None
    if indices is not None and (absent := sorted({*range(len(classes))} - {*indices.tolist()})):
        grid.notes.append(
            f"{grid.path}: no label is of {some([classes[at] for at in absent])}. If such a column "
            "is no class's, remove it."
        )
    content = Predictions(logits, logit_kind, labels=indices)
    return Saved(grid.path, content, classes, taken_for, grid.notes)


def _unnamed_top_labels(grid: Grid) -> tuple[Any, Any, Any]:
    numbers, texts = grid.numbers, [values for values in grid.others.values() if any(values)]
    if not numbers.shape[1] or is_whole(numbers[:, -1]) or not is_whole(numbers[:, :-1]):
        return None, None, None
    if numbers.shape[1] == 3:
        return grid.take_numbers(0), grid.take_numbers(0), grid.take_numbers(0)
    if numbers.shape[1] == 1 and len(texts) == 2:
        grid.others.clear()
        return texts[0], texts[1], grid.take_numbers(0)
    return None, None, None


def _unnamed_labels(grid: Grid, given: Labels | None, kind: str | None) -> list[Any] | None:
    """A column of whole numbers at either end, beside columns of fractions."""
    width = grid.numbers.shape[1]
    for column in (0, -1) if width > 1 else ():
        values = grid.numbers[:, column]
        rest = grid.numbers[:100, 1:] if column == 0 else grid.numbers[:100, :-1]
        # A class that is never predicted has a column of zeros, which is no column of labels.
        if is_whole(values) and np.ptp(values) and not is_whole(rest):
            name = grid.names[column] if grid.names else ("first" if column == 0 else "last")
            if sum_to_one(grid.numbers) or (given and kind):
                continue
            role = "left out" if given else "taken for the labels"
            grid.notes.append(f"{grid.path}: the column of whole numbers ({name}) was {role}.")
            return grid.take_numbers(column)
    return None
