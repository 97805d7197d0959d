"""Labels from a file of their own, in the order of the predictions."""

import numpy as np

from calibrant.audit.labels import Labels
from calibrant.audit.raw_table import TRUTHS, Column, RawTable
from calibrant.errors import CalibrantError
from calibrant.tables.cells import find_column, plain_name, without_apostrophe
from calibrant.tables.labels import is_one_hot


def labels_of(table: RawTable, predictions: RawTable, declared: str | None) -> Labels:
    """A column by which the files are joined is taken out of both."""
    order = _join(table, predictions)
    count, found = len(predictions.rows), _labels(table, len(predictions.rows), declared)
    predictions.notes += table.notes
    if (given := len(found.cells)) != count:
        longer = found.place(count) if given > count else predictions.place(given)
        advice = " If the labels have a header, call it `label`." * (given == count + 1)
        if count > given and not count % given and len(predictions.columns) == 1:
            advice = f" If that is a flat vector, reshape it to ({given}, {count // given})."
        raise CalibrantError(
            f"{predictions.path} has {count:,} rows, and {table.path} has {given:,} labels: "
            f"{longer} has no partner.{advice}"
        )
    return found.take(np.array(order or range(count)))


def _labels(table: RawTable, count: int, declared: str | None) -> Labels:
    columns = [each for each in table.columns if each.role != "name"]
    chosen = find_column([each.title for each in table.columns], [declared or ""])
    named = [[each for each in columns if each.role == role] for role in TRUTHS]
    candidates = [each for each in table.columns if each.title == chosen]
    candidates = next(filter(None, [candidates, *named]), columns)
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


def _join(labels: RawTable, predictions: RawTable) -> list[int] | None:
    """By a column of both files that is called an id, or has the same values, each of them once."""
    theirs = {plain_name(each.name or each.title): each for each in labels.columns if each.cells}
    for column in [each for each in predictions.columns if each.cells and each.role not in TRUTHS]:
        if (other := theirs.get(plain_name(column.name or column.title))) is None:
            continue
        wanted, given = ids(column), ids(other)
        rows = {name: at for at, name in enumerate(given)}
        is_key = len(rows) == len(given) and rows.keys() == set(wanted)
        if not column.name:
            # The predictions' index may merely count the rows of shuffled data.
            predictions.notes += [
                f"{predictions.path} and {labels.path} were paired row by row, though their "
                "indexes differ in order. To match them by that, name it `id` in both."
            ] * (is_key and wanted != given)
        elif is_key and len(labels.columns) > 1:
            predictions.columns.remove(column)
            labels.columns.remove(other)
            note = f"{labels.path} was matched with the predictions by the column {column.name}."
            predictions.notes += [note] * (column.role != "name")
            return [rows[name] for name in wanted]
        elif column.role == "name" and wanted != given and len(wanted) == len(given):
            row = next((at for at, name in enumerate(wanted) if given.count(name) != 1), 0)
            raise CalibrantError(
                f"{predictions.place(row)}: {labels.path} has no one row with the "
                f"{column.name} {wanted[row]!r}."
            )
    return None


def ids(column: Column) -> list[str]:
    return [without_apostrophe(str(cell).strip()).removesuffix(".0") for cell in column.cells or ()]
