"""Finds sweeps, which get figures of their own: rows of one method that differ in one recipe
setting.
"""

import json
from collections import defaultdict
from typing import Any

from calibrant.analysis.results import Row, Series, Setting


def find_sweeps(rows: list[Row]) -> dict[str, list[Series]]:
    """The series of rows for each setting that is swept."""
    rows = [row for row in rows if row.recipe]
    keys = dict.fromkeys(key for row in rows for key in row.overrides)
    sweeps = {key: _series(rows, key) for key in keys if _is_swept(rows, key)}
    return {key: series for key, series in sweeps.items() if series}


def _is_swept(rows: list[Row], key: str) -> bool:
    """False for a key that is only set along with others, and always to the same value.

    Such a key tells one series from another, and is not an axis of its own.
    """
    overriding = [row.overrides for row in rows if key in row.overrides]
    return len({each[key] for each in overriding}) > 1 or any(len(each) == 1 for each in overriding)


def _series(rows: list[Row], key: str) -> list[Series]:
    """Groups the rows that agree in all but `key`. A group with several values is a series."""
    groups: dict[str, dict[Any, Row]] = defaultdict(dict)
    for row in rows:
        others = {name: value for name, value in row.recipe.items() if name != key}
        by_value = groups[json.dumps([row.method, others], sort_keys=True)]
        by_value.setdefault(row.recipe[key], row)
    series = []
    for by_value in groups.values():
        first, *further = by_value.values()
        if not further:
            continue
        for row in rows:
            if _trains_as(row, first, key):
                by_value.setdefault(row.recipe[key], row)
        is_numeric = all(isinstance(value, int | float) for value in by_value)
        values = sorted(by_value) if is_numeric else list(by_value)
        label = [part for part in first.name.split(",") if not part.startswith(f"{key}=")]
        names = [by_value[value].name for value in values]
        series.append(Series(", ".join(label), first.method, values, names))
    return series


def _trains_as(row: Row, member: Row, key: str) -> bool:
    """Whether `row` trains as `member` would with the row's value of `key`, even if their recipes
    differ.

    They can differ in `base_batch_size`, since scaling the learning rate changes nothing at that
    size.
    """

    def effective(recipe: dict[str, Setting]) -> dict[str, Setting]:
        unscaled = recipe["base_batch_size"] == recipe["batch_size"]
        return {**recipe, "base_batch_size": None} if unscaled else recipe

    wanted = {**member.recipe, key: row.recipe[key]}
    return row.method == member.method and effective(row.recipe) == effective(wanted)
