"""One row's models on the test and OOD sets. One model's predictions are in memory at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev
from typing import Any

import numpy as np

from calibrant.analysis.comparison import is_headline, row_intervals
from calibrant.analysis.figure_data import PooledSeeds
from calibrant.analysis.intervals import Spread
from calibrant.analysis.mistakes import Mistakes
from calibrant.analysis.resampling import TEST, Indices, Resampler, Subset
from calibrant.analysis.results import Identity, Metrics, Row
from calibrant.analysis.shift import UnderShift
from calibrant.metrics.scored_set import ScoredSet, TopLabels
from calibrant.metrics.summary import all_metrics
from calibrant.posthoc.calibrators import Fitted
from calibrant.posthoc.decisions.conformal import measure_sets
from calibrant.posthoc.detectors import with_ood_scores
from calibrant.storage.predictions import Predictions, ood_set


@dataclass(frozen=True)
class ScoredSets:
    """A model's test and OOD sets after its calibrator. `facts` join its metrics."""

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
        """With a `coverage`, those of prediction sets too."""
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
) -> tuple[Row, dict[str, Spread]]:
    """The row, and the spread of each metric that rows are compared on."""
    pooled = PooledSeeds(resampler.ece_bins, len(models))
    mistakes, replicates = Mistakes(len(models)), []
    by_seed: dict[str, Metrics] = {}
    for seed, portions in models.items():
        measured, resampled, size = [], [], 0
        for sets in portions:
            metrics = _flat(sets.metrics(resampler.ece_bins, coverage))
            measured.append(dict.fromkeys(("factor", "temperature", "weight_norm")) | sets.facts)
            measured[-1] |= metrics | sets.shifted.metrics
            pooled.add(sets.test, sets.ood)
            mistakes.add(sets.test, sets.subsets[TEST][0] if sets.subsets else None, not by_seed)
            resampled.append(resampler.replicates(sets.test, sets.ood, sets.subsets))
            resampled[-1] |= sets.shifted.replicates
            size += len(sets.test)
        by_seed[seed] = _combine(measured, fmean)
        names = [name for name in resampled[0] if all(name in each for each in resampled)]
        replicates.append({m: np.mean([each[m] for each in resampled], axis=0) for m in names})
    mean = _combine(list(by_seed.values()), fmean)
    spreads = {
        name: Spread(
            np.array([each[name] for each in by_seed.values()]),
            np.array([each[name] for each in replicates]),
        )
        for name in replicates[0]
        if mean[name] is not None
    }
    headline = {name: each for name, each in spreads.items() if is_headline(name)}
    by_detector = {n: spreads[n] for n in spreads if n.startswith("ood.") and n not in headline}
    row = Row(
        **vars(identity),
        ood_score=sets.test.ood_score,
        test_samples=size,
        by_seed=by_seed,
        mean=mean,
        std=_combine(list(by_seed.values()), lambda v: stdev(v) if len(v) > 1 else None),
        intervals=row_intervals(headline),
        detector_intervals=row_intervals(by_detector),
        reliability=pooled.reliability(),
        entropy=pooled.entropy(),
        risk_by_coverage=pooled.risk_by_coverage(),
        by_class=pooled.by_class(),
        confusions=mistakes.confusions(),
        mistakes=mistakes.most_confident(),
    )
    return row, spreads


def compared_values(portions: Iterator[ScoredSets], resampler: Resampler) -> Metrics:
    """Of a model that has no row: only the metrics that rows are compared on."""
    values = [resampler.values(sets.test, sets.ood) | sets.shifted.metrics for sets in portions]
    return _combine(values, fmean)


def _half(whole: Predictions, which: int) -> Indices:
    # Shuffled, since a set may be sorted by class. A single sample stands in both halves.
    order = np.random.RandomState(0).permutation(len(whole.logits))
    return np.array_split(order, 2)[which] if len(order) > 1 else order


def _flat(nested: dict[str, Any], prefix: str = "") -> Metrics:
    flat: Metrics = {}
    for key, value in nested.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _combine(measured: list[Metrics], combine: Callable[[list[Any]], float | None]) -> Metrics:
    """What is undefined once is undefined."""
    columns = {name: [each.get(name) for each in measured] for name in measured[0]}
    return {name: None if None in values else combine(values) for name, values in columns.items()}
