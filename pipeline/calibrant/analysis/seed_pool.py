"""How much a difference between two runs varies with the seed, learned from similar pairs of runs.

Three seeds say little of one pair's variance, and a study has many pairs. But plain pooling gives
many false findings where one run is much noisier than the rest. So a pair gets the largest of its
own variance, the typical one against the same run, and the typical one of all pairs.

Only pairs that differ about as much on each sample are pooled. Two runs that share their weights
differ far less than two that were trained apart, and so does their difference from seed to seed.
"""

from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.
from numpy.typing import NDArray

from calibrant.analysis.intervals import Spread
from calibrant.metrics.softmax import Floats

MOST_RUNS = 5  # the pool is credited with the degrees of freedom of so many runs at most
OUTLIER = 0.001  # a pair whose variance is this unlikely, given the median pair's, is left out
SIMILAR = 2.0  # the largest ratio of two pairs' deviations over samples that lets them be pooled
ROUNDING = 1e-12
Counts = NDArray[np.intp]


class SeedPool:
    """`runs` has the seeds of each run, and one metric's spread. A run need not have every seed."""

    def __init__(self, runs: Mapping[str, tuple[Sequence[int], Spread]]) -> None:
        self._index = {run: at for at, run in enumerate(runs)}
        seeds = sorted({seed for own, _ in runs.values() for seed in own})
        resamples = next(iter(runs.values()))[1].replicates.shape[1]
        values = np.full((len(runs), len(seeds)), np.nan)
        replicates = np.zeros((len(seeds), len(runs), resamples))
        for at, (own, spread) in enumerate(runs.values()):
            places = np.searchsorted(seeds, own)
            values[at, places], replicates[places, at] = spread.by_seed, spread.replicates

        gaps = values[:, None] - values  # (runs, runs, seeds)
        shared = np.isfinite(gaps)
        counts = shared.sum(axis=2)
        gaps -= (gaps.sum(axis=2, where=shared) / np.maximum(counts, 1))[..., None]
        self._freedom = np.maximum(counts - 1, 0)
        self._variances = np.square(gaps).sum(axis=2, where=shared) / np.maximum(self._freedom, 1)
        self._of_each_run = self._freedom.diagonal().copy()
        np.fill_diagonal(self._freedom, 0)
        over_samples = _variances_of_differences(replicates).sum(axis=2, where=shared)
        self._distances = np.sqrt(over_samples / np.maximum(counts, 1)) + ROUNDING
        # By degrees of freedom: a sample variance's median and its outlying size, for a true 1.
        each = np.maximum(np.arange(len(seeds)), 1)
        self._median = scipy.special.chdtri(each, 0.5) / each
        self._outlying = scipy.special.chdtri(each, OUTLIER) / each

    def variance(self, run: str, against: str) -> tuple[float, float]:
        """The variance of the two runs' difference at one seed, and its degrees of freedom.

        The runs must share at least two seeds.
        """
        other = self._index[against]
        pair = self._index[run], other
        own, freedom = float(self._variances[pair]), int(self._freedom[pair])
        ratios = self._distances / self._distances[pair]
        similar = np.where((ratios <= SIMILAR) & (ratios >= 1 / SIMILAR), self._freedom, 0)
        of_all, middle = self._typical(self._variances, similar)
        against_the_same, _ = self._typical(self._variances[other], similar[other])
        if own <= middle * self._outlying[freedom]:
            involved = self._of_each_run[similar.any(axis=1)]
            pooled = min(involved.sum() - involved.max(), similar.sum() // 2)
            freedom = int(min(pooled, MOST_RUNS * freedom))
        return max(own, against_the_same, of_all), freedom

    def _typical(self, variances: Floats, freedom: Counts) -> tuple[float, float]:
        """The variances' mean without their outliers, and a robust estimate from their median."""
        variances, freedom = variances[freedom > 0], freedom[freedom > 0]
        middle = float(median((variances / self._median[freedom]).tolist()))
        weights = freedom * (variances <= middle * self._outlying[freedom])
        return float(weights @ variances / weights.sum()), middle


def _variances_of_differences(replicates: Floats) -> Floats:
    """From (seeds, runs, resamples), the bootstrap variance of each gap, (runs, runs, seeds)."""
    centred = replicates - replicates.mean(axis=2, keepdims=True)
    covariances = centred @ centred.transpose(0, 2, 1) / centred.shape[2]
    own = covariances.diagonal(axis1=1, axis2=2)
    return np.asarray(own[:, :, None] + own[:, None] - 2 * covariances).clip(0).transpose(1, 2, 0)
