"""Intervals and tests for a mean over seeds, measured on one test set.

Its variance has two parts: the seeds' own, s²/S, and the bootstrap variance over test samples of
the mean over seeds. Their sum is referred to Student's t, with Satterthwaite's degrees of freedom.
What differs from model to model on a single sample is in both parts, which errs on the wide side.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from calibrant.metrics.softmax import Floats

LEVEL = 0.95
ROUNDING = 1e-12


@dataclass(frozen=True)
class Sample:
    """A metric at each seed, and its mean over the seeds in each resample of the test set."""

    by_seed: Floats
    replicates: Floats


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    freedom: float

    @property
    def interval(self) -> tuple[float, float]:
        half = self.error * float(stdtrit(self.freedom, (1 + LEVEL) / 2))
        return self.value - half, self.value + half

    @property
    def is_exactly_zero(self) -> bool:
        return max(abs(self.value), self.error) < ROUNDING

    @property
    def p_value(self) -> float:
        """Two-sided, against a true value of 0."""
        if self.is_exactly_zero:
            return 1.0
        return float(2 * stdtr(self.freedom, -abs(self.value) / max(self.error, ROUNDING)))


def estimate(sample: Sample) -> Estimate:
    return _combine(float(sample.by_seed.mean()), [sample.by_seed], sample.replicates)


def difference(first: Sample, second: Sample, paired_seeds: bool) -> Estimate:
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
    parts = [
        (float(each.var(ddof=1)) / len(each), len(each) - 1) for each in seeds if len(each) > 1
    ]
    parts.append((float(replicates.var(ddof=1)), len(replicates) - 1))
    total = sum(variance for variance, _ in parts)
    if total < ROUNDING**2:
        return Estimate(value, 0.0, 1.0)
    freedom = 1 / sum((variance / total) ** 2 / degrees for variance, degrees in parts)
    return Estimate(value, math.sqrt(total), freedom)
