"""The true labels of saved predictions, and the class that each stands for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.raw_table import INDEX, RawTable, role_of
from calibrant.errors import CalibrantError
from calibrant.runtime.messages import nearest, summarize_names
from calibrant.tables.labels import Label, is_one_hot, out_of_range, parse_label
from calibrant.tables.rows import plain_name


@dataclass(frozen=True)
class Labels:
    cells: list[Any]
    place: Callable[[int], str]

    def parsed(self) -> list[Label]:
        return [parse_label(cell, self.place(row)) for row, cell in enumerate(self.cells)]


def labels_of(table: RawTable, predictions: RawTable) -> Labels:
    """From a file of their own, which must have a label for each row of `predictions`."""
    cells, numbers = table.take_other("label"), table.numbers
    texts = [values for name, values in table.others.items() if not role_of(name) and any(values)]
    has_index = numbers.shape[1] == 2 and (np.diff(numbers[:, 0]) == 1).all()
    place: Callable[[int], str] = table.place
    if cells is None and len(texts) == 1 and numbers.shape[1] < 2:
        cells = texts[0]
    elif cells is None and len(numbers) == 1 < len(predictions.rows):
        cells, place = numbers[0].tolist(), lambda at: f"{table.place(0)}, value {at + 1}"
    elif cells is None and numbers.shape[1] > 1 and is_one_hot(numbers):
        cells = numbers.argmax(axis=1).tolist()
    elif cells is None and (numbers.shape[1] == 1 or has_index):
        cells = numbers[:, -1].tolist()
    if cells is None:
        raise CalibrantError(f"{table.path} needs one column of labels, or one named `label`.")
    predictions.notes += table.notes
    if len(cells) != (count := len(predictions.rows)):
        longer = place(count) if len(cells) > count else predictions.place(len(cells))
        raise CalibrantError(
            f"{predictions.path} has {count:,} rows, and {table.path} has {len(cells):,} labels: "
            f"{longer} has no partner."
            + " If the labels have a header, call it `label`."
            * (len(cells) == count + 1)
        )
    order = _order_by_name(table, predictions)
    return Labels([cells[at] for at in order], lambda row: place(order[row]))


def _order_by_name(labels: RawTable, predictions: RawTable) -> list[int]:
    """Where both files name their samples, rows are matched by that."""
    theirs = {plain_name(k): v for k, v in labels.others.items() if role_of(k) == "name"}
    for column, names in predictions.others.items():
        if plain_name(column) not in theirs or not names:
            continue
        wanted, given = (
            [str(n).strip() for n in each] for each in (names, theirs[plain_name(column)])
        )
        if wanted == given:
            break
        rows = {name: at for at, name in enumerate(given)}
        for row, name in enumerate(wanted):
            if name not in rows or len(rows) < len(given):
                raise CalibrantError(
                    f"{predictions.place(row)}: {labels.path} has no one row with the "
                    f"{column} {name!r}."
                )
        del predictions.others[column]
        return [rows[name] for name in wanted]
    return _order_by_any_key(labels, predictions) or list(range(len(predictions.rows)))


def _order_by_any_key(labels: RawTable, predictions: RawTable) -> list[int] | None:
    """By a column of any name that has the same values in both files, each of them once."""
    for column in [*labels.others, *(name or INDEX for name in labels.names)]:
        given, wanted = _keys(labels, column), _keys(predictions, column)
        rows = {key: at for at, key in enumerate(given)}
        if not given or len(rows) < len(given) or rows.keys() != set(wanted):
            continue
        if column != INDEX:
            if column in predictions.names:
                predictions.keep_columns(
                    [at for at, n in enumerate(predictions.names) if n != column]
                )
            del predictions.others[column]
            predictions.notes.append(
                f"{labels.path} was matched with the predictions by the column {column}."
            )
            return [rows[key] for key in wanted]
        # The predictions' index may merely count the rows of shuffled data.
        if given != wanted:
            predictions.notes.append(
                f"{predictions.path} and {labels.path} were paired row by row, though their "
                "indexes differ in order. To match them by that, name it `id` in both."
            )
    return None


def _keys(table: RawTable, column: str) -> list[str]:
    names = [name or INDEX for name in table.names]
    numbers = table.numbers[:, names.index(column)].tolist() if column in names else []
    return [str(key).strip().removesuffix(".0") for key in table.others.get(column, numbers)]


def class_indices(labels: Labels, classes: tuple[str, ...], table: RawTable) -> NDArray[np.int64]:
    """By the columns' names where those account for every label, and otherwise by position."""
    parsed = labels.parsed()
    distinct = dict.fromkeys(parsed)
    by_name = {"false": 0, "true": 1} if classes == ("0", "1") else {}
    by_name |= {_as_a_label(name).casefold(): at for at, name in enumerate(classes)}
    if len(table.names) == len(classes):
        by_name |= {name.casefold(): at for at, name in enumerate(table.names)}
    by_name |= {name: at for at, name in enumerate(classes)}
    index = {
        label: by_name.get(str(label), by_name.get(str(label).casefold())) for label in distinct
    }
    if None in index.values():
        numbers = {label for label in distinct if isinstance(label, int)}
        if numbers == set(distinct):
            from_one = _as_a_label(classes[0]) == "1" and 0 not in numbers
            index = (
                index if from_one else {n: n if 0 <= n < len(classes) else None for n in numbers}
            )
            if table.names and not from_one and len(classes) > 1:
                columns = [f"{at} for {name}" for at, name in enumerate(table.names)]
                table.notes.append(
                    f"{table.path}: the labels were taken in order: {summarize_names(columns)}."
                )
        for row, label in enumerate(parsed):
            if index[label] is None:
                raise _unknown(label, labels.place(row), classes, set(distinct))
    return np.array([index[label] for label in parsed], dtype=np.int64)


def _as_a_label(name: str) -> str:
    """`01` and `1.0` name the class of the label 1."""
    try:
        return str(parse_label(name, ""))
    except CalibrantError:
        return name


def _unknown(
    label: Label, place: str, classes: tuple[str, ...], seen: set[Label]
) -> CalibrantError:
    if isinstance(label, int):
        error = out_of_range(label, len(classes), place)
        from_one = label == len(classes) and 0 not in seen
        return CalibrantError(f"{error}" + " These seem to count from 1." * from_one)
    if all(name.isdecimal() for name in classes):
        return CalibrantError(
            f"{place}: the label is {label!r:.40}, but the predictions do not name their classes. "
            "Put the names above their columns, or in an array `classes`, or give indices."
        )
    return CalibrantError(f"{place}: no class is named {label!r:.40}. {nearest(label, classes)}")
