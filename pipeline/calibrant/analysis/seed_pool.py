"""How much a difference between two runs varies with the seed, learned from all the runs.

Three seeds say little of one pair's variance, and a study has many pairs. But plain pooling gives
many false findings where one run is much noisier than the rest. So a pair gets the largest of its
own variance, the typical one against the same run, and the typical one of all pairs.
"""

from collections.abc import Mapping

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.
from numpy.typing import NDArray

from calibrant.metrics.softmax import Floats

MOST_RUNS = 5  # the pool is credited with the degrees of freedom of so many runs at most
OUTLIER = 0.001  # a pair whose variance is this unlikely, given the median pair's, is left out


class SeedPool:
    """The variance of the difference between every two runs.

    `runs` has one metric of each run, by seed. A run need not have every seed.
    """

    def __init__(self, runs: Mapping[str, Mapping[int, float]]) -> None:
        self._index = {run: at for at, run in enumerate(runs)}
        seeds = sorted({seed for values in runs.values() for seed in values})
        table = np.array([[values.get(s, np.nan) for s in seeds] for values in runs.values()])
        gaps = table[:, None] - table  # (runs, runs, seeds)
        shared = np.isfinite(gaps)
        counts = shared.sum(axis=2)
        gaps -= (gaps.sum(axis=2, where=shared) / np.maximum(counts, 1))[..., None]
        freedom = np.maximum(counts - 1, 0)
        self._variances = np.square(gaps).sum(axis=2, where=shared) / np.maximum(freedom, 1)
        self._total_freedom = int(freedom.diagonal().sum() - freedom.diagonal().max())
        np.fill_diagonal(freedom, 0)
        self._freedom = freedom
        # By degrees of freedom: a sample variance's median and its outlying size, for a true 1.
        each = np.maximum(np.arange(len(seeds)), 1)
        self._median = scipy.special.chdtri(each, 0.5) / each
        self._outlying = scipy.special.chdtri(each, OUTLIER) / each
        self._of_all, self._middle = self._typical(self._variances, freedom)
        self._against: dict[int, float] = {}

    def variance(self, run: str, against: str) -> tuple[float, float]:
        """The variance of the two runs' difference at one seed, and its degrees of freedom.

        The runs must share at least two seeds.
        """
        other = self._index[against]
        pair = self._index[run], other
        own, freedom = float(self._variances[pair]), int(self._freedom[pair])
        if other not in self._against:
            self._against[other] = self._typical(self._variances[other], self._freedom[other])[0]
        if own <= self._middle * self._outlying[freedom]:
            freedom = min(self._total_freedom, MOST_RUNS * freedom)
        return max(own, self._against[other], self._of_all), freedom

    def _typical(self, variances: Floats, freedom: NDArray[np.intp]) -> tuple[float, float]:
        """The mean of the variances without their outliers, and a robust estimate from their
        median.
        """
        variances, freedom = variances[freedom > 0], freedom[freedom > 0]
        if not freedom.size:
            return 0.0, 0.0
        middle = float(np.median(variances / self._median[freedom]))
        weights = freedom * (variances <= middle * self._outlying[freedom])
        return float(weights @ variances / weights.sum()), middle
