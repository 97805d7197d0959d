"""From points or a table's rows to a model's inputs, by what is learned on the training rows.

A number becomes z = (x − median)/spread, where the spread is that of the middle half, and then
z/√(1 + (z/3)²), so that no outlier dominates (Holzmüller et al., 2024). A gap becomes the median,
and a further input marks it. Infinity becomes ±3, the bound that large numbers approach.
Each common category gets an input of its own.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.io.storage.samples import Samples
from calibrant.io.tables.cells import category_key

# A column gets an input for each of so many categories. For any other value, they are all 0.
MOST_CATEGORIES = 100
FEWEST_ROWS_BEYOND = 5  # that a category needs, where more than MOST_CATEGORIES are kept
SOFT_LIMIT = 3.0


def fit_points(train: Samples, most_categories: int = MOST_CATEGORIES) -> dict[str, Any]:
    """A table is scaled by column. Points share one scale, which keeps their geometry."""
    if train.columns:
        columns = fit_columns(train, most_categories)
        width = encode(train.take(np.arange(1)), columns).shape[1]
        return {"columns": columns, "mean": [0.0] * width, "std": 1.0}
    mean = train.inputs.mean(axis=0, dtype=float)
    spread = float((train.inputs - mean).std()) or 1.0
    return {"mean": mean.tolist(), "std": spread}


def standardised(samples: Samples, preprocessing: dict[str, Any]) -> NDArray[np.float32]:
    """A network's inputs, (m, D). `preprocessing` is what `fit_points` returned."""
    mean, std = (np.array(preprocessing[key], np.float32) for key in ("mean", "std"))
    inputs = encode(samples, preprocessing["columns"]) if samples.columns else samples.inputs
    return np.asarray((inputs - mean) / std)


def fit_columns(train: Samples, most_categories: int = MOST_CATEGORIES) -> dict[str, Any]:
    """For each column's name, its common categories, or its median and spread."""
    found: dict[str, Any] = {}
    for name, categories, values in train.each_column():
        given = values[~np.isnan(values)]
        if categories is not None:
            counts = np.bincount(given.astype(int), minlength=len(categories))
            order = np.argsort(-counts, kind="stable")
            common = [at for at in order[:MOST_CATEGORIES] if counts[at]]
            further = order[MOST_CATEGORIES:most_categories]
            common += [at for at in further if counts[at] >= FEWEST_ROWS_BEYOND]
            found[name] = {"categories": [categories[at] for at in common]}
            continue
        finite = given[np.isfinite(given)]
        numbers = finite if len(finite) else np.zeros(1)
        low, first, median, third, high = np.percentile(numbers, [0, 25, 50, 75, 100])
        spread = float(third - first)
        if spread == 0:
            # The middle half is all one value, so half the range stands in, or else 1.
            spread = float((high - low) / 2) if high > low else 1.0
        found[name] = {"median": float(median), "spread": spread, "gaps": len(given) < len(values)}
    return found


def encode(samples: Samples, fitted: dict[str, Any]) -> NDArray[np.float32]:
    """The model's inputs, (m, D). `fitted` is what `fit_columns` returned."""
    inputs = []
    for name, categories, values in samples.each_column():
        if categories is not None:
            codes = _codes(fitted[name]["categories"], categories)
            inputs += [values == code for code in codes[:MOST_CATEGORIES]]
            continue
        z = np.nan_to_num((values - fitted[name]["median"]) / fitted[name]["spread"])
        inputs.append(z / np.hypot(1, z / SOFT_LIMIT))
        if fitted[name]["gaps"]:
            inputs.append(np.isnan(values))
    return np.stack(inputs, axis=1, dtype=np.float32)


def as_codes(samples: Samples, fitted: dict[str, Any]) -> NDArray[np.float64]:
    """A table's cells for a solved model, (m, columns), as `solved.Labelled` describes them."""
    columns = []
    for name, categories, values in samples.each_column():
        if categories is not None:
            known = fitted[name]["categories"]
            # By a sample's own code. The last entry is for a gap.
            places = np.array([*[np.nan] * len(categories), len(known)])
            for place, code in enumerate(_codes(known, categories)):
                if code >= 0:
                    places[code] = place
            values = places[np.nan_to_num(values, nan=-1).astype(int)]
        columns.append(values)
    return np.stack(columns, axis=1, dtype=np.float64)


def _codes(fitted: list[str], given: list[str]) -> list[int]:
    """Each fitted category's place among the given ones, in any spelling. −1 if it is absent."""
    exact = {name: at for at, name in enumerate(given)}
    by_key = {category_key(name): at for name, at in exact.items()}
    # A model of an earlier release may have an input for `true` and another for `1`.
    known = set(fitted)
    by_key = {key: at for key, at in by_key.items() if given[at] not in known}
    return [exact.get(name, by_key.get(category_key(name), -1)) for name in fitted]
