"""Holds all that a verdict rests on, and estimates the difference between any two rows.

Comparisons, the verdict and `calibrant audit` all ask this one object, so they cannot disagree.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from calibrant.analysis.intervals import LEVEL, Estimate, Spread, difference, pooled_difference
from calibrant.analysis.results import Identity, gain, metric_against_constant
from calibrant.analysis.seed_pool import SeedPool

# Without a pool, pairing S seeds leaves S − 1 degrees of freedom of about 2S − 2. With few, that
# costs more than the shared start and batches give back.
FEWEST_SEEDS_TO_PAIR = 5
# Leaving out one of two members leaves the other, so pairing would cancel the seeds altogether.
FEWEST_MEMBERS_TO_PAIR = 3
NLL_OF_CERTAINTY = 1e-4
BySeed = dict[int, float]


@dataclass
class Evidence:
    """The rows, and in `spreads` how each metric of each row varies. `metric` is the primary one.

    `reference` is the calibrator that methods are to beat. `losing` is the number of runs whose
    coefficient was not selected, and `other_runs` has their values by calibrator, metric and run.
    `constant` has the spreads of the constant prediction, where that is the yardstick.
    """

    rows: Sequence[Identity]
    spreads: Mapping[str, Mapping[str, Spread]]
    metric: str
    reference: str | None = None
    other_runs: Mapping[str | None, Mapping[str, Mapping[str, BySeed]]] = field(
        default_factory=dict
    )
    losing: int = 0
    level: float = LEVEL
    margin: float | None = None
    constant: Mapping[str, Spread] | None = None

    def __post_init__(self) -> None:
        self._pools: dict[tuple[str | None, ...], SeedPool] = {}
        self._gaps: dict[tuple[str, ...], Estimate] = {}

    @cached_property
    def candidates(self) -> dict[str, Identity]:
        """For each plain row's name, the row that validation data prefers: itself or a calibrated
        one.
        """
        found: dict[str, Identity] = {}
        for row in filter(_can_be_trusted, self.rows):
            found[row.plain_name] = min(found.get(row.plain_name, row), row, key=self.rank)
        return found

    @cached_property
    def primary_pairs(self) -> list[tuple[Identity, Identity]]:
        """Each candidate with its baseline's candidate."""
        pairs = []
        for row in self.candidates.values():
            baseline = self.candidates.get(self.baseline_of(row))
            if baseline and baseline is not row:
                pairs.append((row, baseline))
        return pairs

    @property
    def tests(self) -> int:
        """The number of tests to correct for.

        A losing coefficient counts as one, since the models that chose the winner are then tested.
        """
        return len(self.primary_pairs) + self.losing

    def rank(self, row: Identity) -> tuple[float, float]:
        """A key that sorts the better row on validation data first. NLL breaks ties."""
        value, nll = (row.validation.get(name) for name in (self.metric, "nll"))
        # Rounded, so that equal accuracies summed in another order still tie.
        first = math.inf if value is None else round(-gain(self.metric, value), 12)
        return first, math.inf if nll is None else nll

    def beats_the_constant(self, row: Identity) -> bool:
        """Whether the row's own models are shown to be better on the test samples.

        The test is one-sided, with Bonferroni's correction for the number of candidates.
        """
        if self.constant is None:
            return True
        metric = metric_against_constant(self.metric)
        gap = difference(self.spreads[row.name][metric], self.constant[metric], paired_seeds=False)
        of_these_models = replace(gap, seed_variance=0.0)
        two_sided = 2 * self.level / len(self.candidates)
        return gain(metric, gap.value) > 0 and of_these_models.is_significant(two_sided)

    def baseline_of(self, row: Identity) -> str:
        return baseline_of(row, self.rows)

    def gap(self, row: Identity, other: Identity, metric: str) -> Estimate:
        """The row's metric minus the other's, with its uncertainty."""
        key = row.name, other.name, metric
        if key not in self._gaps:
            self._gaps[key] = self._gap(row, other, metric)
        return self._gaps[key]

    def _gap(self, row: Identity, other: Identity, metric: str) -> Estimate:
        ours, theirs = self.spreads[row.name][metric], self.spreads[other.name][metric]
        shared = [seed for seed in row.seeds if seed in other.seeds]
        if row.run == other.run or row.is_ensemble or other.is_ensemble or len(shared) < 2:
            return difference(ours, theirs, _seeds_are_paired(row, other))
        here = [row.seeds.index(seed) for seed in shared]
        there = [other.seeds.index(seed) for seed in shared]
        gaps = Spread(
            ours.by_seed[here] - theirs.by_seed[there],
            ours.replicates[here] - theirs.replicates[there],
        )
        pool = self._pool(metric, row.calibrator, other)
        return pooled_difference(gaps, *pool.variance(row.run, other.run))

    def _pool(self, metric: str, calibrator: str | None, other: Identity) -> SeedPool:
        """The pool of every run after that calibrator. `other` joins it with its own calibrator."""
        key = metric, calibrator, None if other.calibrator == calibrator else other.name
        if key not in self._pools:
            runs = dict(self.other_runs.get(calibrator, {}).get(metric, {}))
            alike = [
                row for row in self.rows if row.calibrator == calibrator and not row.is_ensemble
            ]
            for row in (*alike, other):
                if row.seeds and metric in self.spreads[row.name]:
                    values = self.spreads[row.name][metric].by_seed.tolist()
                    runs[row.run] = dict(zip(row.seeds, values, strict=True))
            self._pools[key] = SeedPool(runs)
        return self._pools[key]


def has_one_seed(row: Identity, other: Identity) -> bool:
    """Whether two runs are compared and one has a single seed, so that chance could explain any
    gap.
    """
    return row.run != other.run and 1 in (len(row.seeds), len(other.seeds))


def baseline_of(row: Identity, rows: Sequence[Identity]) -> str:
    """The name of the row's baseline. In a sweep, it has the same overrides if the study has such a
    row.
    """
    alike = (
        other.plain_name
        for other in rows
        if (other.method, other.overrides) == (row.baseline, row.overrides)
        and other.plain_name != row.plain_name
    )
    return next(alike, row.baseline)


def _seeds_are_paired(row: Identity, other: Identity) -> bool:
    if row.seeds != other.seeds:
        return False
    if row.run != other.run:
        return len(row.seeds) >= FEWEST_SEEDS_TO_PAIR
    return row.plain_name == other.plain_name or len(row.seeds) >= FEWEST_MEMBERS_TO_PAIR


def _can_be_trusted(row: Identity) -> bool:
    """False for a calibrated row with a validation NLL of nearly 0.

    Where no validation sample is wrong, a calibrator can win there just by claiming certainty.
    """
    nll = row.validation.get("nll")
    return not row.calibrator or nll is None or nll > NLL_OF_CERTAINTY
