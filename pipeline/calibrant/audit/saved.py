"""What a file of predictions means: which columns are classes, labels and confidences."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.array_grid import array_grid
from calibrant.audit.grid import Grid, parquet_grid
from calibrant.audit.kinds import as_logits
from calibrant.audit.labels import Labels, class_indices, labels_of
from calibrant.audit.text_grid import parse_number, text_grid
from calibrant.data.records import some
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import TopLabels
from calibrant.storage.predictions import Predictions
from calibrant.suggestions import nearest_path
from calibrant.tabular.formats import file_format, refuse_if_huge
from calibrant.tabular.labels import refuse_too_many
from calibrant.tabular.rows import plain_name

TOP_LABELS = "true label, predicted label and confidence"
NUMBERED = re.compile(r"(\D*?)(\d+)")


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
        f"{path} is empty, or none of .npz, .npy, CSV, TSV, Parquet and numpy.savetxt text."
    )


def read_saved(path: Path, labels_file: Path | None, kind: str | None, option: str | None) -> Saved:
    """`option` is the one that gives this file's labels; an OOD set has none, and needs none."""
    grid = read_grid(path)
    own = grid.take_other("label")
    predicted, confidence = grid.take_other("predicted"), grid.take_other("confidence")
    _drop_index(grid)
    given = labels_of(read_grid(labels_file), grid) if labels_file else None
    if predicted is not None and confidence is None and grid.numbers.shape[1] == 1:
        if not re.search(r"\d|pos", grid.hint) and "logit" not in grid.hint.lower():
            confidence = grid.take_numbers(0)
    elif own is predicted is confidence is None and not (grid.names or kind):
        own, predicted, confidence = _unnamed_top_labels(grid)
    _order_class_columns(grid)
    has_classes = grid.numbers.shape[1] > (confidence is not None) and not (
        predicted and confidence and not _look_like_classes(grid)
    )
    if own is None and has_classes:
        own = _unnamed_labels(grid, given, kind)
    labels = given or (Labels(own, grid.place) if own is not None else None)
    if option is None:
        labels = None
    elif labels is None:
        raise CalibrantError(
            f"{path} has no labels. Add a column or an array named `label`, or give {option} FILE."
        )
    unused = [*grid.others, *([] if has_classes else grid.names)]
    grid.notes += [f"{path}: not used: {some(unused)}."] if unused else []
    if has_classes:
        refuse_too_many(grid.numbers.shape[1], path)
        logits, logit_kind, taken_for = as_logits(grid, kind)
        classes = _class_names(grid, logits.shape[1])
        indices = class_indices(labels, classes, grid) if labels else None
        content = Predictions(logits, logit_kind, labels=indices)
        return Saved(path, content, classes, taken_for, grid.notes)
    if confidence is None or (predicted is None and labels):
        raise CalibrantError(
            f"{path} has neither a column for each class, nor the columns true_label, pred_label "
            "and confidence."
        )
    return _top_labels(grid, labels, predicted or [0] * len(confidence), confidence)


def _is_whole(column: NDArray[Any]) -> bool:
    return bool(np.isfinite(column).all() and np.array_equal(column, np.rint(column)))


def _drop_index(grid: Grid) -> None:
    """A first column that is unnamed beside named ones, or that counts the rows."""
    count, width = grid.numbers.shape
    if width < 2 and not any(name == "" for name in grid.names):
        return
    first = grid.numbers[:, 0]
    counts_rows = first[0] in (0, 1) and np.array_equal(first, first[0] + np.arange(count))
    # In a few rows, labels may count too.
    if grid.names[:1] == [""] or (counts_rows and count > max(width + 1, 10)):
        grid.others[(grid.names[:1] or [""])[0] or "the index"] = grid.take_numbers(0)


def _unnamed_top_labels(grid: Grid) -> tuple[Any, Any, Any]:
    numbers, texts = grid.numbers, [values for values in grid.others.values() if any(values)]
    if not numbers.shape[1] or _is_whole(numbers[:, -1]) or not _is_whole(numbers[:, :-1]):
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
        if _is_whole(values) and np.ptp(values) and not _is_whole(rest):
            name = grid.names[column] if grid.names else ("first" if column == 0 else "last")
            sums_to_one = np.allclose(grid.numbers[:100].sum(axis=1), 1, atol=0.03)
            if sums_to_one or (given and kind):
                continue
            role = "left out" if given else "taken for the labels"
            grid.notes.append(f"{grid.path}: the column of whole numbers ({name}) was {role}.")
            return grid.take_numbers(column)
    return None


def _order_class_columns(grid: Grid) -> None:
    """Of `logit_0, logit_1, loss`, the first two, by their numbers."""
    matches = [NUMBERED.fullmatch(plain_name(name)) for name in grid.names]
    prefixes = Counter(match[1] for match in matches if match)
    prefix = max(prefixes, key=lambda p: (prefixes[p], "logit" in p.lower()), default="")
    chosen = sorted((int(m[2]), at) for at, m in enumerate(matches) if m and m[1] == prefix)
    numbers = [number for number, _ in chosen]
    if len(chosen) < 2 or numbers not in ([*range(len(chosen))], [*range(1, len(chosen) + 1)]):
        return
    if not prefix and 2 * len(chosen) <= len(matches):
        return
    columns = [at for _, at in chosen]
    if columns != list(range(len(matches))):
        kept = set(columns)
        grid.others |= {name: [] for at, name in enumerate(grid.names) if at not in kept}
        grid.numbers, grid.names = grid.numbers[:, columns], [grid.names[at] for at in columns]
    grid.hint = prefix


def _look_like_classes(grid: Grid) -> bool:
    """Beside a predicted label and a confidence, other columns may be anything."""
    sums_to_one = np.allclose(grid.numbers[:100].sum(axis=1), 1, atol=0.03)
    return not grid.names or sums_to_one or bool(_common_prefix(grid.names))


def _common_prefix(names: list[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071 (these are no paths)


def _class_names(grid: Grid, count: int) -> tuple[str, ...]:
    if len(grid.classes) == count:
        return grid.classes
    if len(grid.names) != count:
        return tuple(map(str, range(count)))
    if len(set(grid.names)) < count:
        raise CalibrantError(
            f"{grid.path} has two columns named {Counter(grid.names).most_common(1)[0][0]}."
        )
    numbered = [match for name in grid.names if (match := NUMBERED.fullmatch(plain_name(name)))]
    if len({match[2] for match in numbered}) == count and len({m[1] for m in numbered}) == 1:
        return tuple(match[2] for match in numbered)
    prefix = re.sub(r"[^\s_.:-]+$", "", _common_prefix(grid.names))
    return tuple(name.removeprefix(prefix) for name in grid.names)


def _top_labels(grid: Grid, labels: Labels | None, predicted: list[Any], cells: list[Any]) -> Saved:
    confidence = np.array([parse_number(c, grid.place(row)) for row, c in enumerate(cells)])
    outside = ~((confidence >= 0) & (confidence <= 1))
    if outside.any():
        row = int(outside.argmax())
        raise CalibrantError(
            f"{grid.place(row)}: the confidence is {confidence[row]:g}, not a fraction from 0 to 1."
        )
    columns = [Labels(predicted, grid.place).parsed(), labels.parsed() if labels else []]
    # −1 or −100 commonly marks a sample without a label.
    marks = {
        label for label in {*columns[1]} - {*columns[0]} if isinstance(label, int) and label < 0
    }
    if labels and marks:
        place = labels.place(columns[1].index(min(marks)))
        raise CalibrantError(f"{place}: the label is {min(marks)}, which is no class.")
    if labels and not {*columns[0]} & {*columns[1]} and len(confidence) > 10:
        raise CalibrantError(
            f"{grid.path}: no predicted label is among the true ones, as in row {grid.rows[0]}: "
            f"{columns[0][0]!r} and {columns[1][0]!r}. Write both as names, or both as numbers."
        )
    classes = sorted({*columns[0], *columns[1]}, key=lambda label: (isinstance(label, str), label))
    refuse_too_many(len(classes), grid.path)
    index = {label: at for at, label in enumerate(classes)}
    guessed, true = (np.array([index[label] for label in column]) for column in columns)
    content = TopLabels(confidence, guessed, true if labels else None, len(classes))
    return Saved(grid.path, content, tuple(map(str, classes)), TOP_LABELS, grid.notes)
