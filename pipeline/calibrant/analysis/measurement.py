"""One row's models on the test and OOD sets. One model's predictions are in memory at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from statistics import fmean, stdev
from typing import Any

import numpy as np

from calibrant.analysis.figure_data import PooledSeeds
from calibrant.analysis.intervals import Sample
from calibrant.analysis.resampling import TEST, Indices, Resampler, Subset
from calibrant.metrics.scored_set import ScoredSet, TopLabels
from calibrant.metrics.summary import all_metrics
from calibrant.posthoc.calibrators.ts import fit_temperature
from calibrant.storage.predictions import Predictions, ood_set


@dataclass(frozen=True)
class Model:
    """`load` gives its predictions on a set. A `temperature` of None is fitted on test halves."""

    load: Callable[[str], Predictions]
    temperature: float | None
    weight_norm: float | None = None
    factor: float | None = None


@dataclass(frozen=True)
class View:
    """A model's test and OOD sets at one temperature. `fitted` joins its metrics."""

    test: TopLabels
    ood: Mapping[str, TopLabels]
    fitted: dict[str, float | None]
    parts: Mapping[str, Subset] | None = None


def measure_row(
    models: dict[str, Model], ood_names: list[str], resampler: Resampler
) -> tuple[dict[str, Any], dict[str, Sample]]:
    """The row's entries, and for each metric that rows are compared on, its sample."""
    views = {seed: model_views(model, ood_names) for seed, model in models.items()}
    return measure_views(views, resampler)


def measure_views(
    views: Mapping[str, Iterable[View]], resampler: Resampler
) -> tuple[dict[str, Any], dict[str, Sample]]:
    pooled = PooledSeeds(resampler.ece_bins, len(views))
    by_seed, replicates = {}, []
    for seed, of_model in views.items():
        measured, size = [], 0
        for view in of_model:
            measured.append({**view.fitted, **all_metrics(view.test, view.ood, resampler.ece_bins)})
            pooled.add(view.test, view.ood)
            replicates.append(resampler.replicates(view.test, view.ood, view.parts))
            size += len(view.test)
        by_seed[seed] = _combine(measured, fmean)
    samples = {
        name: Sample(
            np.array([reduce(getitem, name.split("."), each) for each in by_seed.values()]),
            np.mean([each[name] for each in replicates], axis=0),
        )
        for name in replicates[0]
    }
    entries = {
        "ood_score": view.test.ood_score,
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


def model_views(model: Model, ood_names: list[str]) -> Iterator[View]:
    """One, or under Joo and Chung's protocol two: each half at the other half's temperature.

    The OOD sets are halved with the test set, since AUPR and NBAUCC depend on their proportion.
    """
    sets = {TEST: model.load("test"), **{name: model.load(ood_set(name)) for name in ood_names}}

    def view(chosen: dict[str, Predictions], temperature: float) -> View:
        scored = {name: ScoredSet(each, temperature) for name, each in chosen.items()}
        fitted = {"factor": model.factor, "temperature": temperature}
        return View(scored.pop(TEST), scored, {**fitted, "weight_norm": model.weight_norm})

    if model.temperature is not None:
        yield view(sets, model.temperature)
        return
    for half in (0, 1):
        other = _take(sets[TEST], _half(sets[TEST], 1 - half))
        parts = {name: (_half(each, half), len(each.logits)) for name, each in sets.items()}
        halves = {name: _take(each, parts[name][0]) for name, each in sets.items()}
        temperature = fit_temperature(other.logits, other.known_labels).value
        yield replace(view(halves, temperature), parts=parts)


def _half(whole: Predictions, which: int) -> Indices:
    # Shuffled, since a set may be sorted by class. A single sample stands in both halves.
    order = np.random.RandomState(0).permutation(len(whole.logits))
    return np.array_split(order, 2)[which] if len(order) > 1 else order


def _take(whole: Predictions, rows: Indices) -> Predictions:
    arrays: dict[str, Any] = {
        name: value[rows] for name, value in vars(whole).items() if isinstance(value, np.ndarray)
    }
    return replace(whole, **arrays)


def _combine(values: list[Any], combine: Callable[[list[float]], float | None]) -> Any:
    """Combine nested metrics leaf by leaf. What is undefined once is undefined."""
    if isinstance(values[0], dict):
        return {key: _combine([each[key] for each in values], combine) for key in values[0]}
    return None if None in values else combine(values)
