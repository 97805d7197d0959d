"""Intervals and tests for a mean over seeds, measured on one test set.

Its variance has two parts: the seeds' own, and the bootstrap variance over test samples. Each is
scaled by its own Student's t, and the two add in squares (Banerjee, 1961). One t for their sum,
with Satterthwaite's degrees of freedom, underestimates the variance when a few seeds happen to
agree, and finds false differences far more often than it claims.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import scipy  # Its parts are slow to import, and load when they are first used.

from calibrant.analysis.resampling import RESAMPLES
from calibrant.metrics.softmax import Floats

LEVEL = 0.05
POWER = 0.8
ROUNDING = 1e-12
SMALLEST_P = 1e-16
PRECISION_OF_P = 1e-10
ASSUMED_SEED_NOISE, ASSUMED_FREEDOM = 3.0, 30


@dataclass(frozen=True)
class Spread:
    """A metric's value at each seed, and in each test resample, (models, RESAMPLES).

    The resamples' variance has `test_freedom` degrees of freedom, which are few for few groups.
    """

    by_seed: Floats
    replicates: Floats
    test_freedom: float = RESAMPLES - 1

    def with_members(self, left_out: Floats) -> "Spread":
        """An ensemble's spread, from its metric with each member left out in turn.

        The jackknife's pseudo-values, centred on the metric, take the place of its seeds.
        """
        influence = (len(left_out) - 1) * (left_out.mean() - left_out)
        return replace(self, by_seed=self.by_seed.mean() + influence)


@dataclass(frozen=True)
class Estimate:
    """A mean or a difference, with its variance over test samples and over seeds.

    `lasting_variance` is the part of `test_variance` that more seeds would not shrink.
    """

    value: float
    test_variance: float
    lasting_variance: float
    seed_variance: float = 0.0
    freedom: float = 1.0  # of the seeds' variance
    seeds: int = 1
    test_freedom: float = RESAMPLES - 1
    least_half_width: float = 0.0  # of any interval, so that a smaller value is never significant

    @property
    def interval(self) -> tuple[float, float]:
        return self.interval_at(LEVEL)

    def interval_at(self, level: float) -> tuple[float, float]:
        half = self.half_width(level)
        return self.value - half, self.value + half

    @property
    def is_exactly_zero(self) -> bool:
        return max(abs(self.value), math.sqrt(self.test_variance + self.seed_variance)) < ROUNDING

    @cached_property
    def p_value(self) -> float:
        """The two-sided p-value against 0: the level at which the interval reaches 0."""

        def excess(log_level: float) -> float:
            return self.half_width(math.exp(log_level)) - abs(self.value)

        if abs(self.value) <= max(self.least_half_width, ROUNDING):
            return 1.0
        if excess(math.log(SMALLEST_P)) <= 0:
            return SMALLEST_P
        return math.exp(scipy.optimize.brentq(excess, math.log(SMALLEST_P), 0, xtol=PRECISION_OF_P))

    def is_significant(self, level: float) -> bool:
        return abs(self.value) > max(self.half_width(level), ROUNDING)

    def findable(self, seeds: int, level: float) -> float:
        """The smallest true value that so many seeds would find, with a chance of POWER."""
        seed_variance = self.seed_variance * self.seeds / seeds
        freedom = self.freedom * (seeds - 1) / max(self.seeds - 1, 1)
        later = replace(
            self, test_variance=self.lasting_variance, seed_variance=seed_variance, freedom=freedom
        )
        noise = math.sqrt(seed_variance + self.lasting_variance)
        return later.half_width(level) + float(scipy.special.ndtri(POWER)) * noise

    def test_set_factor(self, level: float) -> float:
        """How many times larger the test set must be before any number of seeds would find this
        value.
        """
        deviations = float(scipy.special.ndtri(1 - level / 2) + scipy.special.ndtri(POWER))
        return deviations**2 * self.lasting_variance / max(self.value**2, ROUNDING**2)

    def half_width(self, level: float) -> float:
        of_seeds, of_test = scipy.special.stdtrit((self.freedom, self.test_freedom), level / 2)
        half = math.sqrt(self.seed_variance * of_seeds**2 + self.test_variance * of_test**2)
        return max(half, self.least_half_width)


def estimate(spread: Spread) -> Estimate:
    found = _combine(float(spread.by_seed.mean()), [spread.by_seed], spread.replicates.mean(axis=0))
    return replace(found, test_freedom=spread.test_freedom)


def difference(first: Spread, second: Spread, paired_seeds: bool) -> Estimate:
    """Estimates first − second from these two rows alone. Test samples are always paired."""
    seeds = [first.by_seed - second.by_seed] if paired_seeds else [first.by_seed, second.by_seed]
    value = float(first.by_seed.mean() - second.by_seed.mean())
    found = _combine(value, seeds, first.replicates.mean(axis=0) - second.replicates.mean(axis=0))
    return replace(found, test_freedom=min(first.test_freedom, second.test_freedom))


def with_assumed_seed_noise(gap: Estimate) -> Estimate:
    """The estimate of a difference of which one side has a single seed.

    Nothing shows how much that side varies, so it is taken to vary as the other side does, or by
    `ASSUMED_SEED_NOISE` times the deviation over test samples, whichever gives the wider interval.
    """
    assumed = ASSUMED_SEED_NOISE**2 * gap.test_variance
    like_the_other = replace(gap, seed_variance=gap.seed_variance * (1 + gap.seeds))
    choices = like_the_other, replace(gap, seed_variance=assumed, freedom=ASSUMED_FREEDOM)
    return max(choices, key=lambda each: each.half_width(LEVEL))


def pooled_difference(gaps: Spread, variance: float, freedom: float) -> Estimate:
    """Estimates a difference from its value at each seed, with a seed `variance` from a `SeedPool`.

    The bootstrap variance also holds each model's own luck with the samples, which the seeds'
    variance has already. The part that lasts is the mean covariance between different seeds'
    replicates.
    """
    seeds = len(gaps.by_seed)
    bootstrap = float(gaps.replicates.mean(axis=0).var(ddof=1))
    within = float(gaps.replicates.var(axis=1, ddof=1).mean())
    lasting = max(0.0, (seeds * bootstrap - within) / (seeds - 1))
    of_test = max(lasting, bootstrap - variance / seeds)
    value = float(gaps.by_seed.mean())
    return Estimate(value, of_test, lasting, variance / seeds, freedom, seeds, gaps.test_freedom)


def benjamini_hochberg(p_values: list[float]) -> list[float]:
    """Adjusts p-values so that the expected share of false findings is at most the level.

    scipy.stats has this too (Benjamini and Hochberg, 1995), but it is slow to import.
    """
    adjusted, lowest = [1.0] * len(p_values), 1.0
    rising = sorted(range(len(p_values)), key=lambda index: p_values[index])
    for rank, index in reversed(list(enumerate(rising, start=1))):
        lowest = min(lowest, p_values[index] * (len(p_values) / rank))
        adjusted[index] = lowest
    return adjusted


def _combine(value: float, seeds: list[Floats], replicates: Floats) -> Estimate:
    of_test = float(replicates.var(ddof=1))
    varying = [values for values in seeds if len(values) > 1]
    # Each row's variance of the mean, with its degrees of freedom.
    by_row = [(float(values.var(ddof=1)) / len(values), len(values) - 1) for values in varying]
    total = sum(variance for variance, _ in by_row)
    count = min(map(len, varying), default=1)
    if total < ROUNDING**2:
        return Estimate(value, of_test, of_test, seeds=count)
    # Welch's degrees of freedom, for two rows.
    freedom = 1 / sum((variance / total) ** 2 / n for variance, n in by_row)
    return Estimate(value, of_test, of_test, total, freedom, count)
