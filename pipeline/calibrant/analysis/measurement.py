"""Measures one row: each of its models on the test and OOD sets, and then their means and
intervals.

Only one model's predictions are in memory at a time.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev
from typing import Any

import numpy as np

from calibrant.analysis.class_results import ClassResults
from calibrant.analysis.comparison import is_headline, row_intervals
from calibrant.analysis.figure_data import PooledSeeds
from calibrant.analysis.intervals import Spread
from calibrant.analysis.mistakes import Mistakes
from calibrant.analysis.resampling import TEST, Indices, Resampler, Subset
from calibrant.analysis.results import Identity, Metrics, Row
from calibrant.analysis.shift import UnderShift
from calibrant.io.storage.layout import ood_set
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats
from calibrant.metrics.summary import all_metrics
from calibrant.posthoc.calibrators import Fitted
from calibrant.posthoc.decisions.conformal import measure_sets
from calibrant.posthoc.detectors import with_ood_scores


@dataclass(frozen=True)
class ScoredSets:
    """A model's test and OOD sets after its calibrator.

    `facts`, such as the temperature, are reported among its metrics. `subsets` is given if these
    are only parts of the sets.
    """

    test: TopLabels
    ood: Mapping[str, TopLabels]
    facts: Metrics = field(default_factory=dict)
    subsets: Mapping[str, Subset] | None = None
    shifted: UnderShift = field(default_factory=UnderShift)

    @classmethod
    def of(cls, sets: Mapping[str, Predictions | TopLabels], fitted: Fitted | None) -> "ScoredSets":
        scored = {name: with_ood_scores(each, fitted) for name, each in sets.items()}
        test = scored.pop(TEST)
        return cls(test, scored, {"temperature": getattr(test, "temperature", 1.0)})

    def metrics(self, bins: int, coverage: float | None) -> dict[str, Any]:
        """Every metric, in nested dictionaries. A `coverage` adds those of prediction sets."""
        found = all_metrics(self.test, self.ood, bins)
        if coverage and isinstance(self.test, ScoredSet):
            found["sets"] = measure_sets(self.test.predictions, coverage)
        return found


def load_sets(load: Callable[[str], Predictions], ood: list[str]) -> dict[str, Predictions]:
    return {TEST: load("test"), **{name: load(ood_set(name)) for name in ood}}


def on_test_halves(sets: dict[str, Predictions], calibrator: str) -> Iterator[ScoredSets]:
    """Joo and Chung's protocol: each half is measured with what was fitted on the other.

    The OOD sets are halved with the test set, since AUPR and NBAUCC depend on their proportion.
    """
    for half in (0, 1):
        fitted = Fitted.on(sets[TEST].take(_half(sets[TEST], 1 - half)), calibrator)
        subsets = {name: (_half(each, half), len(each.logits)) for name, each in sets.items()}
        halves = {name: each.take(subsets[name][0]) for name, each in sets.items()}
        yield replace(ScoredSets.of(halves, fitted), subsets=subsets)


def measure_row(
    identity: Identity,
    models: Mapping[str, Iterator[ScoredSets]],
    resampler: Resampler,
    coverage: float | None = None,
    published: Sequence[str] = (),
) -> tuple[Row, dict[str, Spread]]:
    """Returns the measured row, and the spread of each metric that rows are compared on.

    `models` has each seed's test data, in one portion or in several whose metrics are averaged.
    The `published` metrics get an interval too, and rows are not compared on them.
    """
    pooled = PooledSeeds(resampler.ece_bins, len(models))
    mistakes, replicates = Mistakes(len(models)), []
    classes = ClassResults(len(models))
    by_seed: dict[str, Metrics] = {}
    for seed, portions in models.items():
        measured, resampled, size = [], [], 0
        for sets in portions:
            metrics = _flat(sets.metrics(resampler.ece_bins, coverage))
            facts = dict.fromkeys(("factor", "temperature", "weight_norm")) | sets.facts
            measured.append(facts | metrics | sets.shifted.metrics)
            pooled.add(sets.test, sets.ood)
            classes.add(sets.test)
            positions = sets.subsets[TEST][0] if sets.subsets else None
            mistakes.add(sets.test, positions, is_first_model=not by_seed)
            unshifted = resampler.replicates(sets.test, sets.ood, sets.subsets, published)
            resampled.append(unshifted | sets.shifted.replicates)
            size += len(sets.test)
        by_seed[seed] = _combine(measured, fmean)
        replicates.append(_mean_of_portions(resampled))
    mean = _combine(list(by_seed.values()), fmean)
    spreads = {
        name: Spread(
            np.array([each[name] for each in by_seed.values()]),
            np.array([each[name] for each in replicates]),
            resampler.freedom,
        )
        for name in replicates[0]
        if mean[name] is not None
    }
    of_the_paper = {name: spreads[name] for name in published if name in spreads}
    spreads = {
        name: each
        for name, each in spreads.items()
        if name not in published or resampler.compares_on(name)
    }
    headline = {
        name: each
        for name, each in spreads.items()
        if is_headline(name) or name == resampler.metric
    }
    by_detector = {
        name: each
        for name, each in spreads.items()
        if name.startswith("ood.") and name not in headline
    }
    row = Row(
        **vars(identity),
        ood_score=sets.test.ood_score,
        test_samples=size,
        by_seed=by_seed,
        mean=mean,
        std=_combine(list(by_seed.values()), _deviation),
        intervals=row_intervals(headline),
        detector_intervals=row_intervals(by_detector),
        published_intervals=row_intervals(of_the_paper),
        reliability=pooled.reliability(),
        entropy=pooled.entropy(),
        risk_by_coverage=pooled.risk_by_coverage(),
        by_class=pooled.by_class(),
        confusions=mistakes.confusions(),
        mistakes=mistakes.most_confident(),
        class_results=classes.results(),
    )
    return row, spreads


def _half(predictions: Predictions, which: int) -> Indices:
    # Shuffled, since a set may be sorted by class. A single sample stands in both halves.
    order = np.random.RandomState(0).permutation(len(predictions.logits))
    return np.array_split(order, 2)[which] if len(order) > 1 else order


def _mean_of_portions(portions: list[dict[str, Floats]]) -> dict[str, Floats]:
    """The mean replicates of each metric that every portion has."""
    means = {}
    for name in portions[0]:
        if all(name in portion for portion in portions):
            means[name] = np.mean([portion[name] for portion in portions], axis=0)
    return means


def _deviation(values: list[float]) -> float | None:
    return stdev(values) if len(values) > 1 else None


def _flat(nested: dict[str, Any], prefix: str = "") -> Metrics:
    """Joins the keys of nested dictionaries with dots, as in `ood.svhn.auroc`."""
    flat: Metrics = {}
    for key, value in nested.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _combine(measured: list[Metrics], combine: Callable[[list[Any]], float | None]) -> Metrics:
    """Combines each metric's values into one, which is None if any of them is."""
    columns = {name: [each.get(name) for each in measured] for name in measured[0]}
    return {name: None if None in values else combine(values) for name, values in columns.items()}
