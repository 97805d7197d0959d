"""From a table's rows to a model's inputs. All that it needs is learned on the training rows.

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
SOFT_LIMIT = 3.0


def fit_columns(train: Samples) -> dict[str, Any]:
    """For each column's name, its common categories, or its median and spread."""
    found: dict[str, Any] = {}
    for name, categories, values in train.each_column():
        given = values[~np.isnan(values)]
        if categories is not None:
            counts = np.bincount(given.astype(int), minlength=len(categories))
            common = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
            found[name] = {"categories": [categories[at] for at in common if counts[at]]}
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
            inputs += [values == code for code in _codes(fitted[name]["categories"], categories)]
            continue
        z = np.nan_to_num((values - fitted[name]["median"]) / fitted[name]["spread"])
        inputs.append(z / np.hypot(1, z / SOFT_LIMIT))
        if fitted[name]["gaps"]:
            inputs.append(np.isnan(values))
    return np.stack(inputs, axis=1, dtype=np.float32)


def _codes(fitted: list[str], given: list[str]) -> list[int]:
    """Each fitted category's place among the given ones, in any spelling. −1 if it is absent."""
    exact = {name: at for at, name in enumerate(given)}
    by_key = {category_key(name): at for name, at in exact.items()}
    # A model of an earlier release may have an input for `true` and another for `1`.
    by_key = {key: at for key, at in by_key.items() if given[at] not in fitted}
    return [exact.get(name, by_key.get(category_key(name), -1)) for name in fitted]
