"""A model on the shifted test sets. Its calibrator stays as clean validation data fitted it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from calibrant.analysis.resampling import Resampler
from calibrant.analysis.results import SHIFT_METRICS, Metrics, shift_metric
from calibrant.data.splits import some_rows
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats
from calibrant.metrics.summary import classification_metrics
from calibrant.storage.predictions import Predictions, shift_set


@dataclass(frozen=True)
class UnderShift:
    """`replicates` has each shift's primary metric, as a mean over its severities."""

    metrics: Metrics = field(default_factory=dict)
    replicates: dict[str, Floats] = field(default_factory=dict)


class ShiftMeter:
    """`shifts` has each one's severities, if any. `metric` is the primary one."""

    def __init__(self, shifts: Mapping[str, list[int]], metric: str, ece_bins: int) -> None:
        self._shifts, self._metric = shifts, metric
        self.sets = [shift_set(name, at) for name in shifts for at in shifts[name] or [0]]
        self._names = list(dict.fromkeys([*SHIFT_METRICS, metric]))
        self._resampler = Resampler(ece_bins, metric == "brier")

    def measure(self, load: Callable[[str], Predictions]) -> UnderShift:
        """`load` gives a set's predictions by its stem. One set is in memory at a time."""
        found = UnderShift()
        clean = load("test") if self._shifts else None
        for name, severities in self._shifts.items():
            by_severity, resampled = dict[int | None, dict[str, float]](), []
            for severity in list[int | None](severities) or [None]:
                scored = ScoredSet(load(shift_set(name, severity)))
                by_severity[severity] = self._values(scored)
                # A shift's severities are the same images, and so get the same resamples.
                resampled.append(self._resampler.replicates(scored, {})[self._metric])
            found.replicates[shift_metric(name, self._metric)] = np.mean(resampled, axis=0)
            means = {m: fmean(each[m] for each in by_severity.values()) for m in self._names}
            # As many samples, since ECE is larger on fewer. For a corruption they are the same.
            assert clean is not None
            alike = self._values(ScoredSet(clean.take(some_rows(clean.known_labels, len(scored)))))
            for at, values in [(0, alike), *by_severity.items(), (None, means)]:
                found.metrics.update({shift_metric(name, m, at): v for m, v in values.items()})
        return found

    def _values(self, scored: ScoredSet) -> dict[str, float]:
        every = classification_metrics(scored, self._resampler.ece_bins)
        return {name: every[name] for name in self._names}
