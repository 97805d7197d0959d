"""Estimates how a metric would vary with the test samples, by a bootstrap that every row shares.

Each resample is a count for every sample. All rows and seeds get the same counts, so in a
difference between two rows, the luck that they have in common cancels. Where the test samples
come in groups, such as patients, whole groups are drawn.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.by_name import of_labelled_set, of_ood_set
from calibrant.metrics.calibration import bin_index
from calibrant.metrics.detection import placements
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.scoring import squared_errors
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.decisions.conformal import measure_sets

RESAMPLES = 400
SAMPLES_AT_A_TIME = 2048
Indices = NDArray[np.intp]
Subset = tuple[Indices, int]  # the positions of a part of a set, and the size of the whole set
TEST = ""  # the test set's key among the OOD sets' names


class Resampler:
    """Computes the metrics that rows are compared on, in each resample.

    Those are accuracy, NLL, ECE, each OOD set's AUROC, and the primary `metric`. `groups` has each
    test sample's group, and `coverage` is that of the prediction sets.
    """

    def __init__(
        self,
        ece_bins: int,
        metric: str = "nll",
        detectors: Sequence[str] = (),
        groups: NDArray[np.int64] | None = None,
        coverage: float | None = None,
    ) -> None:
        self.ece_bins, self.metric, self._detectors = ece_bins, metric, detectors
        self._coverage = coverage
        self._counts: dict[tuple[str, int], NDArray[np.uint8]] = {}
        self._groups = None
        self.freedom = float(RESAMPLES - 1)  # of a variance over the resamples
        if groups is not None and len(np.unique(groups)) > 1:
            _, self._groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
            # Groups of unequal sizes are worth fewer than their number (Kish, 1965).
            effective = sizes.sum() ** 2 / np.square(sizes, dtype=float).sum()
            self.freedom = float(np.clip(effective - 1, 1, self.freedom))

    def replicates(
        self,
        test: TopLabels,
        ood: Mapping[str, TopLabels],
        subsets: Mapping[str, Subset] | None = None,
        further: Sequence[str] = (),
    ) -> dict[str, Floats]:
        """Each metric in each resample, with the `further` ones that are defined.

        `subsets` names the sets that are given in part only.
        """

        def resampled(name: str, scored: TopLabels) -> tuple[NDArray[np.uint8], Indices]:
            rows, size = (subsets or {}).get(name, (np.arange(len(scored)), len(scored)))
            return self._resamples(name, size), rows

        # An AUROC is a mean too, of each sample's placement among the other set's samples.
        aurocs = self._aurocs(test, list(ood))
        columns, of_ood_samples = self._by_sample(test), {}
        for metric, (name, score) in aurocs.items():
            placed = placements(test.ood_scores[score], ood[name].ood_scores[score])
            columns[metric], of_ood_samples[metric] = placed
        counts, rows = resampled(TEST, test)
        weight, column_means = _means(counts, rows, list(columns.values()))
        means = dict(zip(columns, column_means, strict=True))
        found = {metric: mean for metric, mean in means.items() if metric not in aurocs}

        gaps = test.correct - test.confidence
        bins = bin_index(test.confidence, self.ece_bins)
        gap_by_bin = (
            _weighted_sums(counts, rows[bins == each], gaps[bins == each, None])[:, 0]
            for each in np.unique(bins)
        )
        found["ece"] = sum(map(np.abs, gap_by_bin)) / weight

        for metric, (name, _) in aurocs.items():
            # AUROC to first order in the counts (DeLong et al., 1988), which needs no new ranking.
            _, (ood_means,) = _means(*resampled(name, ood[name]), [of_ood_samples[metric]])
            found[metric] = means[metric] + ood_means - of_ood_samples[metric].mean()

        def drawn(name: str, scored: TopLabels) -> Iterator[Indices]:
            counts, rows = resampled(name, scored)
            places = np.arange(len(scored))
            # A resample of a tiny set can miss all of these rows.
            return (np.repeat(places, each) if each.any() else places for each in counts[rows].T)

        for metric in (self.metric, *further):
            if metric not in found and (values := self._recomputed(metric, test, ood, drawn)):
                found[metric] = np.array(values)
        return found

    def compares_on(self, metric: str) -> bool:
        """Whether `replicates` gives this metric unasked."""
        is_an_ood_auroc = metric.startswith("ood.") and metric.endswith(".auroc")
        return metric in ("accuracy", "nll", "ece", self.metric) or is_an_ood_auroc

    def value(self, metric: str, scored: TopLabels, rows: Indices | None = None) -> float | None:
        """A metric of one labelled set, or of these rows of it."""
        rows = np.arange(len(scored)) if rows is None else rows
        if not metric.startswith("sets."):
            return of_labelled_set(metric, scored, rows, self.ece_bins)
        if not (self._coverage and isinstance(scored, ScoredSet)):
            return None
        _, kind, name = metric.split(".")
        return measure_sets(scored.predictions.take(rows), self._coverage)[kind][name]

    def _recomputed(
        self,
        metric: str,
        test: TopLabels,
        ood: Mapping[str, TopLabels],
        drawn: Callable[[str, TopLabels], Iterator[Indices]],
    ) -> list[float]:
        """A metric that is no mean, computed anew on each resample. Empty if it is undefined."""
        group, *rest = metric.split(".")
        if group == "shift" or (group == "ood" and rest[0] not in ood):
            return []
        if group == "ood":
            pairs = zip(drawn(TEST, test), drawn(rest[0], ood[rest[0]]), strict=True)
            values = [of_ood_set(metric, test, rows, ood, outside) for rows, outside in pairs]
        elif self.value(metric, test) is None:
            return []
        else:
            values = [self.value(metric, test, rows) for rows in drawn(TEST, test)]
        # A resample may lack what the metric needs, such as a mistake. It then adds no spread.
        known = [each for each in values if each is not None]
        return [fmean(known) if each is None else each for each in values] if known else []

    def _aurocs(self, test: TopLabels, ood: list[str]) -> dict[str, tuple[str, str]]:
        """The OOD set and the score that each AUROC is made from, by the metric's name."""
        aurocs = {f"ood.{name}.auroc": (name, test.ood_score) for name in ood}
        if self._detectors:
            for score in (test.ood_score, *self._detectors):
                if score in test.ood_scores:
                    aurocs |= {f"ood.{name}.scores.{score}.auroc": (name, score) for name in ood}
        return aurocs

    def _by_sample(self, test: TopLabels) -> dict[str, Any]:
        """Each sample's value of the metrics that are plain means."""
        columns: dict[str, Any] = {"accuracy": test.correct}
        if isinstance(test, ScoredSet) and np.isfinite(test.losses).all():
            columns["nll"] = test.losses
        if isinstance(test, ScoredSet) and self.metric == "brier":
            columns["brier"] = squared_errors(test)
        return columns

    def _resamples(self, name: str, size: int) -> NDArray[np.uint8]:
        """How often each sample is drawn, (size, RESAMPLES). The set's name is the only seed."""
        if (name, size) not in self._counts:
            random = np.random.default_rng(zlib.crc32(name.encode()))
            has_groups = name == TEST and self._groups is not None and len(self._groups) == size
            groups = self._groups if has_groups and self._groups is not None else np.arange(size)
            units = int(groups.max()) + 1
            # Drawing one group fewer makes the variance unbiased (Rao and Wu, 1988).
            draws = units - 1 if has_groups else units
            counts = np.empty((RESAMPLES, size), dtype=np.uint8)
            for each in counts:
                each[:] = np.bincount(random.integers(units, size=draws), minlength=units)[groups]
            self._counts[name, size] = np.ascontiguousarray(counts.T)
        return self._counts[name, size]


def _means(counts: NDArray[np.uint8], rows: Indices, columns: list[Any]) -> tuple[Floats, Floats]:
    """How many of these rows each resample holds, and each column's mean over them."""
    sums = _weighted_sums(counts, rows, np.column_stack([np.ones(len(rows)), *columns])).T
    # A resample of a tiny set can miss all of these rows.
    weight = np.maximum(sums[0], 1)
    return weight, sums[1:] / weight


def _weighted_sums(counts: NDArray[np.uint8], rows: Indices, values: Floats) -> Floats:
    """Sums `values`, (rows, C), with each resample's counts as weights, to (RESAMPLES, C).

    It works in pieces, so that the counts are never all in float64.
    """
    sums = np.zeros((RESAMPLES, values.shape[1]))
    for start in range(0, len(rows), SAMPLES_AT_A_TIME):
        piece = slice(start, start + SAMPLES_AT_A_TIME)
        sums += counts[rows[piece]].T.astype(np.float64) @ values[piece]
    return sums
