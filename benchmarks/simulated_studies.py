"""Studies whose truth is known, drawn as one metric of each run at each seed.

Each comes with its bootstrap replicates, as `evaluate` has them. The unit is an ordinary run's
standard deviation over seeds. Higher is better, and run 0 is the baseline.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from calibrant.analysis.evidence import Evidence
from calibrant.analysis.intervals import LEVEL, Spread
from calibrant.analysis.resampling import RESAMPLES, Resampler
from calibrant.analysis.results import Identity
from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.softmax import Floats

METRIC = "accuracy"
OWN_LUCK = 0.3  # the share of a run's own variance that is its luck with the test samples


@dataclass(frozen=True)
class Noise:
    """`test` is the deviation of a difference that comes from the test set, for any seeds."""

    test: float = 0.3
    shared: float = 0.0  # the share of the variance that all runs have in common at a seed
    log_spread: float = 0.0  # of the runs' deviations
    noisy_run: tuple[int, float] = (0, 1.0)  # which, and how many times as noisy
    tails: str = "normal"


NOISES = {
    "Equal": Noise(),
    "Equal, and no test part": Noise(test=0),
    "Shared between runs": Noise(shared=0.7),
    "Log-normal deviations (0.4)": Noise(log_spread=0.4),
    "Heavy tails (Student's t, 3)": Noise(tails="heavy"),
    "Skewed": Noise(tails="skewed"),
    "A dominant test part": Noise(test=3),
    "One run 3 times as noisy": Noise(noisy_run=(-1, 3)),
    "One run 5 times as noisy": Noise(noisy_run=(-1, 5)),
    "The baseline 3 times as noisy": Noise(noisy_run=(0, 3)),
    "The baseline 5 times as noisy": Noise(noisy_run=(0, 5)),
    "One method collapses at a fifth of its seeds": Noise(tails="collapsing"),
}


@dataclass(frozen=True)
class Study:
    """`values` is (runs, seeds), and `replicates` (runs, seeds, RESAMPLES)."""

    values: Floats
    replicates: Floats

    def with_gains(self, gains: Sequence[float] | Floats) -> "Study":
        return replace(self, values=self.values + np.array([0, *gains])[:, None])

    def with_a_twin(self, closeness: float) -> "Study":
        """Run 1 takes the baseline's weights, and keeps only this share of its difference."""
        values, replicates = self.values.copy(), self.replicates.copy()
        for array in (values, replicates):
            array[1] = array[0] + closeness * (array[1] - array[0])
        return Study(values, replicates)

    def evidence(self, seeds: int | Mapping[str, int], level: float = LEVEL) -> Evidence:
        rows, spreads = [], {}
        for run, name in enumerate(map(str, range(len(self.values)))):
            count = seeds if isinstance(seeds, int) else seeds[name]
            rows.append(_row(name, count))
            spreads[name] = {METRIC: Spread(self.values[run, :count], self.replicates[run, :count])}
        return Evidence(rows, spreads, METRIC, level=level)


@cache
def _row(name: str, seeds: int) -> Identity:
    return Identity(
        plain_name=name, method=name, run=name, title=name, baseline="0", seeds=[*range(seeds)]
    )


def studies(count: int, runs: int, seeds: int, noise: Noise) -> Iterator[Study]:
    random = np.random.default_rng(zlib.crc32(repr((runs, seeds, noise)).encode()))
    for _ in range(count):
        own, size = random.normal(size=(runs, seeds)), (runs, seeds)
        if noise.tails == "heavy":
            own = random.standard_t(3, size) / np.sqrt(3)
        elif noise.tails == "skewed":
            own = 1 - random.exponential(size=size)
        elif noise.tails == "collapsing":
            own[-1] -= 10 * ((random.random(seeds) < 0.2) - 0.2)
        deviations = np.sqrt(1 - noise.shared) * random.lognormal(0, noise.log_spread, (runs, 1))
        deviations[noise.noisy_run[0]] *= noise.noisy_run[1]
        of_test = noise.test / np.sqrt(2) * random.normal(size=(runs, 1, 1 + RESAMPLES))
        values = deviations * own + np.sqrt(noise.shared) * random.normal(size=seeds)
        luck = np.sqrt(OWN_LUCK) * np.minimum(deviations, np.sqrt(1 - noise.shared))[..., None]
        replicates = of_test[..., 1:] + luck * random.normal(size=(*size, RESAMPLES))
        yield Study(values + of_test[..., 0], replicates)


def with_a_wild_loser(evidence: Evidence) -> Evidence:
    """The last method tries a second coefficient, which is ten times as noisy and loses.

    It has a row, as when a calibrator prefers it.
    """
    rows = [replace(row, validation={METRIC: 1, "nll": 1}) for row in evidence.rows]
    last = rows[-1] = replace(rows[-1], coefficients_tried=2)
    loser = replace(last, run="loser", calibrator="ts", validation={METRIC: 0, "nll": 2})
    spread = evidence.spreads[last.name][METRIC]
    wild = {METRIC: Spread(10 * spread.by_seed - 20, spread.replicates)}
    return replace(evidence, rows=[*rows, loser], spreads={**evidence.spreads, loser.name: wild})


def grouped_evidence(count: int, runs: int, seeds: int, by_group: bool) -> Iterator[Evidence]:
    """Equal methods on 30 groups of 5 to 35 samples. Each method finds other groups hard.

    Here the samples themselves are drawn, and resampled by the code of `evaluate`.
    """
    random = np.random.default_rng([runs, seeds])
    groups = np.repeat(np.arange(30), random.integers(5, 36, 30))
    resampler = Resampler(ece_bins=1, groups=groups if by_group else None)
    rows = [_row(str(run), seeds) for run in range(runs)]
    for _ in range(count):
        spreads = {}
        for row in rows:
            correct = random.random(len(groups)) < random.beta(4, 1, 30)[groups]
            test = TopLabels(
                np.full(len(groups), 0.8), correct.astype(int), np.ones_like(groups), 2
            )
            replicates = np.tile(resampler.replicates(test, {})[METRIC], (seeds, 1))
            by_seed = correct.mean() + random.normal(0, 0.005, seeds)
            spreads[row.name] = {METRIC: Spread(by_seed, replicates, resampler.freedom)}
        yield Evidence(rows, spreads, METRIC)
