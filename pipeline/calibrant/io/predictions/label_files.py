"""Reads labels from a file of their own, and puts them in the order of the predictions."""

from itertools import product
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.predictions.column_names import TRUTHS, Role
from calibrant.io.predictions.labels import Labels
from calibrant.io.predictions.raw_table import Column, RawTable, most_plainly_labels
from calibrant.io.row_matching import has_repeats, rows_by_id, rows_by_path, unmatched_rows
from calibrant.io.tables.cells import find_column, plain_name
from calibrant.io.tables.labels import is_one_hot


def labels_of(table: RawTable, predictions: RawTable, declared: str | None) -> Labels:
    """Return a label for each row of `predictions`. `declared` names the column of labels."""
    rows = _join(table, predictions)
    count = len(predictions.rows)
    labels = _labels(table, count, declared)
    predictions.notes += table.notes
    given = len(labels.cells)
    if given != count:
        unpaired = labels.place(count) if given > count else predictions.place(given)
        advice = ""
        if given == count + 1:
            advice = " If the labels have a header, call it `label`."
        elif count > given and count % given == 0 and len(predictions.columns) == 1:
            advice = f" If that is a flat vector, reshape it to ({given}, {count // given})."
        raise CalibrantError(
            f"{predictions.path} has {count:,} rows, and {table.path} has {given:,} labels: "
            f"{unpaired} has no partner.{advice}"
        )
    return labels.take(np.arange(count) if rows is None else rows)


def _labels(table: RawTable, count: int, declared: str | None) -> Labels:
    """Find the labels in a column, in one long row, in one-hot rows, or beside a row count."""
    chosen = find_column([each.title for each in table.columns], [declared or ""])
    candidates = (
        [each for each in table.columns if each.title == chosen]
        or most_plainly_labels(table.columns)
        or [each for each in table.columns if each.role is not Role.ID]
    )
    if len(candidates) == 1:
        return Labels.of(candidates[0], table)
    if candidates and all(each.values is not None for each in candidates):
        numbers = table.matrix(candidates)
        if len(numbers) == 1 < count:
            return Labels(numbers[0].tolist(), lambda at: f"{table.place(0)}, value {at + 1}")
        if is_one_hot(numbers):
            return Labels(numbers.argmax(axis=1).tolist(), table.place)
        if len(candidates) == 2 and (np.diff(numbers[:, 0]) == 1).all():
            return Labels.of(candidates[1], table)
    raise CalibrantError(
        f"{table.path} needs one label a sample, and is not read as multi-label data. Name their "
        f"column with --label-column. It has: {', '.join(c.title for c in table.columns):.300}."
    )


def _join(labels: RawTable, predictions: RawTable) -> NDArray[np.intp] | None:
    """Return each prediction's row of labels, or None if the rows are paired in their order.

    The files are joined by a column that both have, with the same values. It is removed from both,
    so that it is taken neither for labels nor for scores.
    """
    theirs = {plain_name(each.name or each.title): each for each in labels.columns if each.cells}
    for column in predictions.columns:
        other = theirs.get(plain_name(column.name or column.title))
        if other is None or not column.cells or column.role in TRUTHS:
            continue
        wanted, given = column.ids, other.ids
        rows = rows_by_id(wanted, given) if set(wanted) == set(given) else None
        if not column.name:
            # The predictions' index may merely count the rows of shuffled data.
            if rows is not None and wanted != given:
                predictions.notes.append(
                    f"{predictions.path} and {labels.path} were paired row by row, though their "
                    "indexes differ in order. To match them by that, name it `id` in both."
                )
        elif rows is not None and len(labels.columns) > 1:
            predictions.columns.remove(column)
            labels.columns.remove(other)
            if column.role is not Role.ID:
                predictions.notes.append(
                    f"{labels.path} was matched with the predictions by the column {column.name}."
                )
            return rows
        elif column.role is Role.ID and wanted != given and len(wanted) == len(given):
            row = min(unmatched_rows(wanted, given), default=0)
            raise CalibrantError(
                f"{predictions.place(row)}: {labels.path} has no one row with the "
                f"{column.name} {wanted[row]!r}."
            )
    return _join_by_other_names(labels, predictions)


def _join_by_other_names(labels: RawTable, predictions: RawTable) -> NDArray[np.intp] | None:
    """Join by two columns that name the same samples under different titles, as `file` and `image`.

    One may have whole paths, and the other only names without their suffix.
    """
    for column, other in product(_unique_columns(predictions), _unique_columns(labels)):
        are_texts = column.values is None and other.values is None
        if not (are_texts or column.role is other.role is Role.ID):
            continue
        rows = rows_by_path(column.ids, other.ids)
        if rows is None:
            rows = rows_by_id(_stems(column), _stems(other))
        if rows is not None and column.size == other.size and len(labels.columns) > 1:
            predictions.columns.remove(column)
            labels.columns.remove(other)
            predictions.notes.append(
                f"The {other.title} of {labels.path} was matched with the column {column.title}."
            )
            return rows
    return None


def _unique_columns(table: RawTable) -> list[Column]:
    """Return the named columns that have another value in every row."""
    named = [each for each in table.columns if each.name and each.cells and not each.is_wide]
    return [each for each in named if each.role not in TRUTHS and not has_repeats(each.ids)]


def _stems(column: Column) -> list[str]:
    return [PurePosixPath(name.replace("\\", "/")).stem for name in column.ids]
