"""Finding sweeps: rows of one method whose recipes differ in one setting."""

import json
from collections import defaultdict
from typing import Any

from calibrant.analysis.results import Row, Series, Setting


def find_sweeps(rows: list[Row]) -> dict[str, list[Series]]:
    """Each swept key to its series."""
    rows = [row for row in rows if row.recipe]
    keys = dict.fromkeys(key for row in rows for key in row.overrides)
    sweeps = {key: _series(rows, key) for key in keys if _is_swept(rows, key)}
    return {key: series for key, series in sweeps.items() if series}


def _is_swept(rows: list[Row], key: str) -> bool:
    """A key that only ever comes along with another, at one value, marks a series instead."""
    overriding = [row.overrides for row in rows if key in row.overrides]
    return len({each[key] for each in overriding}) > 1 or any(len(each) == 1 for each in overriding)


def _series(rows: list[Row], key: str) -> list[Series]:
    groups: dict[str, dict[Any, Row]] = defaultdict(dict)
    for row in rows:
        others = {name: value for name, value in row.recipe.items() if name != key}
        group = groups[json.dumps([row.method, others], sort_keys=True)]
        group.setdefault(row.recipe[key], row)
    series = []
    for group in groups.values():
        if len(group) > 1:
            first = next(iter(group.values()))
            for row in rows:
                if _trains_as(row, first, key):
                    group.setdefault(row.recipe[key], row)
            numeric = all(isinstance(value, int | float) for value in group)
            values = sorted(group) if numeric else list(group)
            label = [part for part in first.name.split(",") if not part.startswith(f"{key}=")]
            names = [group[value].name for value in values]
            series.append(Series(", ".join(label), first.method, values, names))
    return series


def _trains_as(row: Row, member: Row, key: str) -> bool:
    """Whether `row` is the member's series at its own value of `key`, under another name.

    Scaling the learning rate changes nothing at the base batch size.
    """

    def effective(recipe: dict[str, Setting]) -> dict[str, Setting]:
        unscaled = recipe["base_batch_size"] == recipe["batch_size"]
        return {**recipe, "base_batch_size": None} if unscaled else recipe

    wanted = {**member.recipe, key: row.recipe[key]}
    return row.method == member.method and effective(row.recipe) == effective(wanted)
