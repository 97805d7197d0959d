"""Intervals and tests for a mean over seeds, measured on one test set.

Its variance has two parts: the seeds' own, s²/S, and the bootstrap variance over test samples of
the mean over seeds. Each is scaled by its own Student's t, and the two add in squares (Banerjee,
1961). One t for their sum, with Satterthwaite's degrees of freedom, underestimates the variance
when a few seeds happen to agree, and finds false differences far more often than it claims.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from calibrant.metrics.softmax import Floats

LEVEL = 0.95
ROUNDING = 1e-12
SMALLEST_P = 1e-16
PRECISION_OF_P = 1e-10


@dataclass(frozen=True)
class Spread:
    """A metric at each seed, and its mean over the seeds in each resample of the test set."""

    by_seed: Floats
    replicates: Floats

    def with_members(self, left_out: Floats) -> "Spread":
        """An ensemble's spread, from its metric with each member left out in turn.

        The jackknife's pseudo-values, centred on the metric, take the place of its seeds.
        """
        influence = (len(left_out) - 1) * (left_out.mean() - left_out)
        return Spread(self.by_seed.mean() + influence, self.replicates)


@dataclass(frozen=True)
class Estimate:
    """`variances` holds each independent variance, with its degrees of freedom."""

    value: float
    variances: list[tuple[float, float]]

    @property
    def interval(self) -> tuple[float, float]:
        half = self._half_width(1 - LEVEL)
        return self.value - half, self.value + half

    @property
    def is_exactly_zero(self) -> bool:
        return abs(self.value) < ROUNDING and not self.variances

    @cached_property
    def p_value(self) -> float:
        """Two-sided, against a true value of 0: the level at which the interval reaches it."""

        def excess(log_level: float) -> float:
            return self._half_width(math.exp(log_level)) - abs(self.value)

        if abs(self.value) < ROUNDING:
            return 1.0
        if excess(math.log(SMALLEST_P)) <= 0:
            return SMALLEST_P
        return math.exp(brentq(excess, math.log(SMALLEST_P), 0, xtol=PRECISION_OF_P))

    def _half_width(self, level: float) -> float:
        return math.sqrt(
            sum(variance * stdtrit(freedom, level / 2) ** 2 for variance, freedom in self.variances)
        )


def estimate(spread: Spread) -> Estimate:
    return _combine(float(spread.by_seed.mean()), [spread.by_seed], spread.replicates)


def difference(first: Spread, second: Spread, paired_seeds: bool) -> Estimate:
    """first − second. Test samples are always paired."""
    seeds = [first.by_seed - second.by_seed] if paired_seeds else [first.by_seed, second.by_seed]
    value = float(first.by_seed.mean() - second.by_seed.mean())
    return _combine(value, seeds, first.replicates - second.replicates)


def holm(p_values: list[float]) -> list[float]:
    """Adjusted so that the chance of any false finding is at most the level (Holm, 1979)."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values, kind="stable")):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = highest
    return adjusted


def _combine(value: float, seeds: list[Floats], replicates: Floats) -> Estimate:
    variances = [(float(replicates.var(ddof=1)), len(replicates) - 1.0)]
    by_row = [
        (float(each.var(ddof=1)) / len(each), len(each) - 1) for each in seeds if len(each) > 1
    ]
    if total := sum(variance for variance, _ in by_row):
        # Welch's degrees of freedom, for two rows.
        variances.append((total, 1 / sum((variance / total) ** 2 / n for variance, n in by_row)))
    return Estimate(value, [each for each in variances if each[0] > ROUNDING**2])
