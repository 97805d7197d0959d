"""One row's models on the test and OOD sets. One model's predictions are in memory at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Any

import numpy as np

from calibrant.analysis.figure_data import PooledSeeds
from calibrant.analysis.temperature import fit_temperature
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.summary import all_metrics
from calibrant.storage.predictions import Predictions, ood_set


@dataclass(frozen=True)
class Model:
    """`load` gives its predictions on a set. A `temperature` of None is fitted on test halves."""

    load: Callable[[str], Predictions]
    temperature: float | None
    weight_norm: float | None = None


def measure_row(models: dict[str, Model], ood_names: list[str], ece_bins: int) -> dict[str, Any]:
    pooled = PooledSeeds(ece_bins)
    by_seed = {}
    for seed, model in models.items():
        whole = model.load("test")
        outside = {name: model.load(ood_set(name)) for name in ood_names}
        views = _halves(whole) if model.temperature is None else [(whole, model.temperature)]
        measured = []
        for predictions, temperature in views:
            test = ScoredSet(predictions, temperature)
            ood = {name: ScoredSet(each, temperature) for name, each in outside.items()}
            metrics = all_metrics(test, ood, ece_bins)
            measured.append(
                {"temperature": temperature, "weight_norm": model.weight_norm, **metrics}
            )
            pooled.add(test, ood)
        by_seed[seed] = _combine(measured, fmean)
    return {
        "ood_score": whole.ood_score,
        "by_seed": by_seed,
        "mean": _combine(list(by_seed.values()), fmean),
        "std": _combine(list(by_seed.values()), lambda v: stdev(v) if len(v) > 1 else None),
        "reliability": pooled.reliability(),
        "entropy": pooled.entropy(),
    }


def _halves(test: Predictions) -> Iterator[tuple[Predictions, float]]:
    """Joo and Chung's protocol: each half of the test set, at the other half's temperature."""
    # Shuffled, since a test set may be sorted by class.
    halves = np.array_split(np.random.RandomState(0).permutation(len(test.logits)), 2)
    arrays = {name: value for name, value in vars(test).items() if isinstance(value, np.ndarray)}
    for measured, fitted in (halves, halves[::-1]):
        half: dict[str, Any] = {name: array[measured] for name, array in arrays.items()}
        temperature = fit_temperature(test.logits[fitted], test.known_labels[fitted])
        yield replace(test, **half), temperature.value


def _combine(values: list[Any], combine: Callable[[list[float]], float | None]) -> Any:
    """Combine nested metrics leaf by leaf. What is undefined once is undefined."""
    if isinstance(values[0], dict):
        return {key: _combine([each[key] for each in values], combine) for key in values[0]}
    return None if None in values else combine(values)
