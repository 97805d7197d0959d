"""One row's models on the test and OOD sets. One model's predictions are in memory at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from statistics import fmean, stdev
from typing import Any

import numpy as np

from calibrant.analysis.figure_data import PooledSeeds
from calibrant.analysis.intervals import Sample
from calibrant.analysis.resampling import Resampler, Rows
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
    factor: float | None = None


def measure_row(
    models: dict[str, Model], ood_names: list[str], resampler: Resampler
) -> tuple[dict[str, Any], dict[str, Sample]]:
    """The row's entries, and for each metric that rows are compared on, its sample."""
    pooled = PooledSeeds(resampler.ece_bins, len(models))
    by_seed, replicates = {}, []
    for seed, model in models.items():
        whole = model.load("test")
        size = len(whole.logits)
        outside = {name: model.load(ood_set(name)) for name in ood_names}
        if model.temperature is None:
            views = list(_halves(whole))
        else:
            views = [(np.arange(size), whole, model.temperature)]
        measured = []
        for rows, predictions, temperature in views:
            test = ScoredSet(predictions, temperature)
            ood = {name: ScoredSet(each, temperature) for name, each in outside.items()}
            fitted = {"factor": model.factor, "temperature": temperature}
            metrics = all_metrics(test, ood, resampler.ece_bins)
            measured.append({**fitted, "weight_norm": model.weight_norm, **metrics})
            pooled.add(test, ood)
            replicates.append(resampler.replicates(test, ood, rows, size))
        by_seed[seed] = _combine(measured, fmean)
    samples = {
        name: Sample(
            np.array([reduce(getitem, name.split("."), each) for each in by_seed.values()]),
            np.mean([each[name] for each in replicates], axis=0),
        )
        for name in replicates[0]
    }
    entries = {
        "ood_score": whole.ood_score,
        "test_samples": size,
        "by_seed": by_seed,
        "mean": _combine(list(by_seed.values()), fmean),
        "std": _combine(list(by_seed.values()), lambda v: stdev(v) if len(v) > 1 else None),
        "reliability": pooled.reliability(),
        "entropy": pooled.entropy(),
        "risk_coverage": pooled.risk_coverage(),
        "by_class": pooled.by_class(),
    }
    return entries, samples


def _halves(test: Predictions) -> Iterator[tuple[Rows, Predictions, float]]:
    """Joo and Chung's protocol: each half of the test set, at the other half's temperature."""
    # Shuffled, since a test set may be sorted by class.
    halves = np.array_split(np.random.RandomState(0).permutation(len(test.logits)), 2)
    arrays = {name: value for name, value in vars(test).items() if isinstance(value, np.ndarray)}
    for measured, fitted in (halves, halves[::-1]):
        half: dict[str, Any] = {name: array[measured] for name, array in arrays.items()}
        temperature = fit_temperature(test.logits[fitted], test.known_labels[fitted])
        yield measured, replace(test, **half), temperature.value


def _combine(values: list[Any], combine: Callable[[list[float]], float | None]) -> Any:
    """Combine nested metrics leaf by leaf. What is undefined once is undefined."""
    if isinstance(values[0], dict):
        return {key: _combine([each[key] for each in values], combine) for key in values[0]}
    return None if None in values else combine(values)
