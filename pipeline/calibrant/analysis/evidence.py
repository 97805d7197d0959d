"""Holds all that a verdict rests on, and estimates the difference between any two rows.

Comparisons, the verdict and `calibrant audit` all ask this one object, so they cannot disagree.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from statistics import fmean

from calibrant.analysis.intervals import (
    ASSUMED_SEED_NOISE,
    LEVEL,
    Estimate,
    Spread,
    difference,
    pooled_difference,
    with_assumed_seed_noise,
)
from calibrant.analysis.results import Identity, metric_against_constant
from calibrant.analysis.seed_pool import SeedPool
from calibrant.metrics.catalogue import gain, needs_other_sets, shortfall

# Without a pool, pairing S seeds leaves S − 1 degrees of freedom of about 2S − 2. With few, that
# costs more than the shared start and batches give back.
FEWEST_SEEDS_TO_PAIR = 5
# Leaving out one of two members leaves the other, so pairing would cancel the seeds altogether.
FEWEST_MEMBERS_TO_PAIR = 3
NLL_OF_CERTAINTY = 1e-4
# To be a finding, a gap must show in three decimals, or be this share of what is left to gain.
INVISIBLE, NEGLIGIBLE_SHARE = 0.0005, 0.01
# Student's t for two seeds would let any gap pass for chance. None is beyond so many deviations.
BEYOND_ANY_SEED = 10
WILD = 2  # A run is wild beside another if its deviation over seeds is this many times as large.


@dataclass
class Evidence:
    """The rows, and in `spreads` how each metric of each row varies. `metric` is the primary one.

    `reference` is the calibrator that methods are to beat. `constant` has the spreads of the
    constant prediction, where that is the yardstick.
    """

    rows: Sequence[Identity]
    spreads: Mapping[str, Mapping[str, Spread]]
    metric: str
    reference: str | None = None
    level: float = LEVEL
    margin: float | None = None
    constant: Mapping[str, Spread] | None = None

    def __post_init__(self) -> None:
        self._pools: dict[tuple[str, ...], SeedPool] = {}
        self._gaps: dict[tuple[str, ...], Estimate] = {}
        self._leads: dict[tuple[str, str], float] = {}

    @property
    def choosing_metric(self) -> str:
        """The metric by which validation data chooses. No OOD or shifted sample has a say."""
        return "nll" if needs_other_sets(self.metric) else self.metric

    @cached_property
    def has_validation(self) -> bool:
        return all(row.validation for row in self.rows)

    @cached_property
    def candidates(self) -> dict[str, Identity]:
        """For each plain row's name, the one of its rows that validation data prefers."""
        found: dict[str, Identity] = {}
        for row in self.rows:
            if can_be_trusted(row) and self.metric in self.spreads[row.name]:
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

    @cached_property
    def _primary_names(self) -> set[tuple[str, str]]:
        return {(row.name, other.name) for row, other in self.primary_pairs}

    def rank(self, row: Identity) -> tuple[float, float]:
        return validation_rank(row, self.choosing_metric)

    def mean(self, row: Identity) -> float:
        """The row's primary metric on the test data."""
        return fmean(self.spreads[row.name][self.metric].by_seed.tolist())

    def level_of(self, row: Identity, other: Identity) -> float:
        """The two-sided level at which two candidates are tested, by Bonferroni's correction.

        Each candidate has an equal part of the level. Against its baseline, it shares that among
        the coefficients that it tried, since the models that chose the winner are then tested.
        """
        row, other = self._as_planned(row, other)
        tried = row.coefficients_tried if (row.name, other.name) in self._primary_names else 1
        return self.level / max(len(self.candidates) - 1, len(self.primary_pairs), 1) / tried

    def decisive_gap(self, row: Identity, other: Identity) -> Estimate:
        """`gap` on the primary metric, for two candidates, whichever of them is named first."""
        first, second = self._as_planned(row, other)
        gap = self.gap(first, second, self.metric)
        left_to_gain = min(shortfall(self.metric, self.mean(each)) for each in (row, other))
        least = min(INVISIBLE, NEGLIGIBLE_SHARE * left_to_gain)
        return replace(gap, value=gap.value if first is row else -gap.value, least_half_width=least)

    def _as_planned(self, row: Identity, other: Identity) -> tuple[Identity, Identity]:
        """The two rows in a fixed order: the baseline last, or else by their names."""
        if (row.name, other.name) in self._primary_names:
            return row, other
        if (other.name, row.name) in self._primary_names or other.name < row.name:
            return other, row
        return row, other

    def decisive_half_width(self, row: Identity, other: Identity) -> float:
        """Half the width of the interval by which two candidates are told apart."""
        gap = self.decisive_gap(row, other)
        half = gap.half_width(self.level_of(row, other))
        if gap.seed_variance and gap.freedom < 2:
            of_one_seed = max(
                gap.seed_variance * gap.seeds, ASSUMED_SEED_NOISE**2 * gap.test_variance
            )
            half = min(half, max(BEYOND_ANY_SEED * math.sqrt(of_one_seed), gap.least_half_width))
        for loser, winner in ((row, other), (other, row)):
            if surplus := self._wild_losses.get((loser.name, winner.name)):
                half = min(half, max(abs(gap.value) - surplus, gap.least_half_width))
        return half

    @cached_property
    def _wild_losses(self) -> dict[tuple[str, str], float]:
        """For a wild candidate and another: how far even its best seed is surely behind, if it is.

        Its own spread would otherwise protect a row that fails in a different way at each seed. Its
        best seed is set against the other's worst, as two runs of one seed would be.
        """
        spreads = {
            row.name: self.spreads[row.name][self.metric] for row in self.candidates.values()
        }
        values = {name: gain(self.metric, 1) * each.by_seed for name, each in spreads.items()}
        bests = {name: each.max() for name, each in values.items()}
        worsts = {name: each.min() for name, each in values.items()}
        found = {}
        for row, other in permutations(self.candidates.values(), 2):
            behind = worsts[other.name] - bests[row.name]
            if behind <= 0 or values[row.name].std() <= WILD * values[other.name].std():
                continue
            gap = difference(spreads[row.name], spreads[other.name], paired_seeds=False)
            of_one_seed = replace(gap, seed_variance=0.0, seeds=1)
            needed = with_assumed_seed_noise(of_one_seed).half_width(self.level_of(row, other))
            if behind > needed > 0:
                found[row.name, other.name] = float(behind - needed)
        return found

    def beats(self, row: Identity, other: Identity) -> bool:
        """Whether one candidate is shown to be better than another on the primary metric."""
        if row is other:
            return False
        names = row.name, other.name
        if names not in self._leads:
            lead = gain(self.metric, self.decisive_gap(row, other).value)
            is_shown = abs(lead) > self.decisive_half_width(row, other)
            self._leads[names], self._leads[names[::-1]] = is_shown * lead, is_shown * -lead
        return self._leads[names] > 0

    def beats_the_constant(self, row: Identity) -> bool:
        """Whether the row's own models are shown to be better on the test samples.

        The test is one-sided, with Bonferroni's correction for the number of candidates.
        """
        if self.constant is None:
            return True
        metric = metric_against_constant(self.metric)
        if metric not in self.spreads[row.name]:
            metric = "accuracy"  # Its NLL is infinite.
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
        if has_one_seed(row, other):
            return with_assumed_seed_noise(difference(ours, theirs, paired_seeds=False))
        if row.run == other.run or row.is_ensemble or other.is_ensemble or len(shared) < 2:
            return difference(ours, theirs, _seeds_are_paired(row, other))
        here = [row.seeds.index(seed) for seed in shared]
        there = [other.seeds.index(seed) for seed in shared]
        gaps = Spread(
            ours.by_seed[here] - theirs.by_seed[there],
            ours.replicates[here] - theirs.replicates[there],
            min(ours.test_freedom, theirs.test_freedom),
        )
        return pooled_difference(
            gaps, *self._pool(metric, row, other).variance(row.name, other.name)
        )

    def _pool(self, metric: str, row: Identity, other: Identity) -> SeedPool:
        """For two candidates, the pool of all candidates. No losing coefficient is in it, and nor
        is a wild method that is far behind both.

        Other rows are pooled with those that have the first one's calibrator.
        """
        members = list(self.candidates.values())
        if {row.name, other.name} <= {each.name for each in members}:
            losses = self._wild_losses.keys()
            members = [
                each
                for each in members
                if not (losses and losses >= {(each.name, row.name), (each.name, other.name)})
            ]
        else:
            alike = (each for each in self.rows if each.calibrator == row.calibrator)
            members = [*(each for each in alike if each.run != other.run), other]
        key = metric, *sorted(each.name for each in members)
        if key not in self._pools:
            runs = {
                each.name: (each.seeds, self.spreads[each.name][metric])
                for each in members
                if each.seeds and not each.is_ensemble and metric in self.spreads[each.name]
            }
            self._pools[key] = SeedPool(runs)
        return self._pools[key]


def validation_rank(row: Identity, metric: str) -> tuple[float, float]:
    """A key that sorts the better row on validation data first. NLL breaks ties."""
    value, nll = (row.validation.get(name) for name in (metric, "nll"))
    # Rounded, so that equal accuracies summed in another order still tie.
    first = math.inf if value is None else round(-gain(metric, value), 12)
    return first, math.inf if nll is None else nll


def has_one_seed(row: Identity, other: Identity) -> bool:
    """Whether two runs are compared, and one has a single seed, which cannot show how it varies."""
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


def can_be_trusted(row: Identity) -> bool:
    """False for a calibrated row with a validation NLL of nearly 0.

    Where no validation sample is wrong, a calibrator can win there just by claiming certainty.
    """
    nll = row.validation.get("nll")
    return not row.calibrator or nll is None or nll > NLL_OF_CERTAINTY
