"""Estimates how a metric would vary with the test samples, by a bootstrap that every row shares.

Each resample is a count for every sample. All rows and seeds get the same counts, so in a
difference between two rows, the luck that they have in common cancels.
"""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.calibration import Bins, bin_index
from calibrant.metrics.detection import auroc, placements
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.scoring import squared_errors
from calibrant.metrics.softmax import Floats

RESAMPLES = 400
SAMPLES_AT_A_TIME = 2048
Indices = NDArray[np.intp]
Subset = tuple[Indices, int]  # the positions of a part of a set, and the size of the whole set
TEST = ""  # the test set's key among the OOD sets' names


class Resampler:
    """Computes the metrics that rows are compared on, in each resample."""

    def __init__(
        self, ece_bins: int, with_brier: bool = False, detectors: Sequence[str] = ()
    ) -> None:
        self.ece_bins, self._with_brier, self._detectors = ece_bins, with_brier, detectors
        self._counts: dict[tuple[str, int], NDArray[np.uint8]] = {}

    def replicates(
        self,
        test: TopLabels,
        ood: Mapping[str, TopLabels],
        subsets: Mapping[str, Subset] | None = None,
    ) -> dict[str, Floats]:
        """Each metric in each resample. `subsets` names the sets that are given in part only."""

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
        return found

    def values(self, test: TopLabels, ood: Mapping[str, TopLabels]) -> dict[str, float | None]:
        """The same metrics as `replicates` gives, on the sets as they are."""
        found: dict[str, float | None] = {
            metric: float(column.mean()) for metric, column in self._by_sample(test).items()
        }
        found["ece"] = Bins.of(test.confidence, test.correct, self.ece_bins).ece()
        for name, outside in ood.items():
            scores = (each.ood_scores[test.ood_score] for each in (test, outside))
            found[f"ood.{name}.auroc"] = auroc(*scores)
        return found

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
        if isinstance(test, ScoredSet) and self._with_brier:
            columns["brier"] = squared_errors(test)
        return columns

    def _resamples(self, name: str, size: int) -> NDArray[np.uint8]:
        """How often each sample is drawn, (size, RESAMPLES). The set's name is the only seed."""
        if (name, size) not in self._counts:
            random = np.random.default_rng(zlib.crc32(name.encode()))
            counts = np.empty((RESAMPLES, size), dtype=np.uint8)
            for each in counts:
                each[:] = np.bincount(random.integers(size, size=size), minlength=size)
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
