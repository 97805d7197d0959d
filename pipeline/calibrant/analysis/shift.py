"""Measures a model on the shifted test sets.

Its calibrator stays as clean validation data fitted it, since a deployed model does not know of a
shift beforehand.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from calibrant.analysis.resampling import Resampler
from calibrant.analysis.results import Metrics, shift_metric
from calibrant.data.splits import some_rows
from calibrant.io.storage.layout import shift_set
from calibrant.io.storage.predictions import Predictions
from calibrant.metrics.catalogue import BASIC_METRICS, SHIFT_METRICS
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats
from calibrant.metrics.summary import classification_metrics


@dataclass(frozen=True)
class UnderShift:
    """One model's metrics under every shift.

    `replicates` has the primary metric in each bootstrap resample, as a mean over a shift's
    severities.
    """

    metrics: Metrics = field(default_factory=dict)
    replicates: dict[str, Floats] = field(default_factory=dict)


class ShiftMeter:
    """Measures models under a study's shifts.

    `shifts` has each shift's severities, or none for a set that the user gave. `primary` is the
    study's primary metric, and `groups` has each test sample's group.
    """

    def __init__(
        self,
        shifts: Mapping[str, list[int]],
        primary: str,
        ece_bins: int,
        groups: NDArray[np.int64] | None = None,
    ) -> None:
        # The metric that rows are compared on under each shift.
        last = primary.rpartition(".")[2]
        self.metric = metric = last if last in BASIC_METRICS else "nll"
        self._ece_bins, self._groups = ece_bins, groups
        self._resamplers: dict[str, Resampler] = {}
        self._severities: dict[str, Sequence[int | None]] = {
            name: severities or [None] for name, severities in shifts.items()
        }
        self.sets = [
            shift_set(name, severity)
            for name, severities in self._severities.items()
            for severity in severities
        ]
        self._names = list(dict.fromkeys([*SHIFT_METRICS, metric]))

    def measure(self, load: Callable[[str], Predictions]) -> UnderShift:
        """`load` gives a set's predictions by its name. One shifted set is in memory at a time."""
        found = UnderShift()
        if not self._severities:
            return found
        clean = load("test")
        for name, severities in self._severities.items():
            by_severity, resampled = {}, []
            for severity in severities:
                scored = ScoredSet(load(shift_set(name, severity)))
                by_severity[severity] = self._values(scored)
                # A shift's severities are the same images, and so get the same resamples.
                resampler = self._resampler(name, clean, len(scored))
                resampled.append(resampler.replicates(scored, {})[self.metric])
                found.replicates[shift_metric(name, self.metric, severity)] = resampled[-1]
            found.replicates[shift_metric(name, self.metric)] = np.mean(resampled, axis=0)
            means = {
                metric: fmean(values[metric] for values in by_severity.values())
                for metric in self._names
            }
            # Severity 0 is as many clean samples as the shifted set has: ECE is larger on fewer.
            as_many = clean.take(some_rows(clean.known_labels, len(scored)))
            unshifted = self._values(ScoredSet(as_many))
            for severity, values in [(0, unshifted), *by_severity.items(), (None, means)]:
                for metric, value in values.items():
                    found.metrics[shift_metric(name, metric, severity)] = value
        return found

    def _resampler(self, shift: str, clean: Predictions, size: int) -> Resampler:
        if shift not in self._resamplers:
            groups = None
            # A shift with severities corrupts test samples, which stay in their groups.
            if self._groups is not None and self._severities[shift] != [None]:
                groups = self._groups[some_rows(clean.known_labels, size)]
            self._resamplers[shift] = Resampler(self._ece_bins, self.metric, groups=groups)
        return self._resamplers[shift]

    def _values(self, scored: ScoredSet) -> dict[str, float]:
        every = classification_metrics(scored, self._ece_bins)
        return {name: every[name] for name in self._names}
