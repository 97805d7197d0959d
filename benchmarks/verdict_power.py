"""How often the verdict is wrong, and how small a gain it finds, under many kinds of seed noise.

    python -m benchmarks.verdict_power [--studies N] [SECTION...]

Each study is drawn as one metric of each run at each seed, with its bootstrap replicates, and goes
through the code of `evaluate`. The unit is an ordinary run's standard deviation over seeds. Higher
is better, and run 0 is the baseline.
"""

import argparse
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from benchmarks.timing import print_table
from calibrant.analysis.comparison import primary_comparisons
from calibrant.analysis.evidence import Evidence
from calibrant.analysis.intervals import LEVEL, Spread
from calibrant.analysis.looks import LEVEL_A_LOOK, LOOKS, next_look
from calibrant.analysis.resampling import RESAMPLES
from calibrant.analysis.results import MOST_SEEDS_ADVISED, Identity
from calibrant.analysis.verdict import best_set, open_rows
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


def false_findings(count: int, runs: int, seeds: int, noise: Noise) -> float:
    """The share of studies of equal methods that have a primary finding."""
    found = (
        primary_comparisons(each.evidence(seeds)) for each in studies(count, runs, seeds, noise)
    )
    return sum(any(c.verdict != "cannot tell" for c in each) for each in found) / count


def smallest_gain(count: int, runs: int, seeds: int) -> float:
    """The gain that 80% of the studies find, at Holm's first and strictest step."""
    needed = []
    for study in studies(count, runs, seeds, Noise()):
        evidence = study.evidence(seeds)
        gap = evidence.gap(*evidence.primary_pairs[0], METRIC)
        needed.append(gap.half_width(LEVEL / evidence.tests) - gap.value)
    return float(np.quantile(needed, 0.8))


def holds_the_best(count: int, runs: int, seeds: int, noise: Noise) -> float:
    """With all the runs tied, which is the hardest case: how often run 0 stays in the best set."""
    every = (study.evidence(seeds) for study in studies(count, runs, seeds, noise))
    return sum(each.rows[0] in best_set(each, list(each.rows)) for each in every) / count


def advice_settles(count: int, noise: Noise, runs: int = 5) -> float:
    """The share of rows that get the right verdict with as many seeds as were advised at 3."""
    random, settled = np.random.default_rng(0), []
    for study in studies(count, runs, MOST_SEEDS_ADVISED, noise):
        gains = random.normal(0, 2, runs - 1)
        study = study.with_gains(gains)
        first = study.evidence(3)
        for row in open_rows(first, primary_comparisons(first)):
            if row.seeds_needed:
                at = int(row.row) - 1
                later = primary_comparisons(study.evidence(row.seeds_needed))[at]
                settled.append(later.verdict == ("better" if gains[at] > 0 else "worse"))
    return float(np.mean(settled))


def until_decided(count: int, gains: Sequence[float], noise: Noise) -> tuple[float, float, float]:
    """Three shares, for studies that add seeds only to the rows that are still open.

    They are of the training saved, of the studies with a false finding, and of the gains found.
    """
    runs, trained, false, found = len(gains) + 1, 0, 0, 0
    for study in studies(count, runs, LOOKS[-1], noise):
        study = study.with_gains(gains)
        seeds: dict[str, int] = {}
        wanted = dict.fromkeys(map(str, range(runs)), LOOKS[0])
        while wanted != seeds:
            seeds = wanted
            evidence = study.evidence(seeds, LEVEL_A_LOOK)
            primary = primary_comparisons(evidence)
            wanted = next_look(evidence.rows, open_rows(evidence, primary), None, seeds)
        trained += sum(seeds.values())
        pairs = list(zip(gains, (each.verdict for each in primary), strict=True))
        false += any(not gain and verdict != "cannot tell" for gain, verdict in pairs)
        found += sum(gain > 0 and verdict == "better" for gain, verdict in pairs)
    true_gains = sum(gain > 0 for gain in gains)
    return (
        1 - trained / (count * runs * LOOKS[-1]),
        false / count,
        found / (count * true_gains or 1),
    )


def _false(count: int) -> None:
    shapes = [(5, 3), (11, 3), (5, 5), (11, 5)]
    lines = [
        [name, *(f"{false_findings(count, *shape, noise):.1%}" for shape in shapes)]
        for name, noise in NOISES.items()
    ]
    print_table(["Seed noise", *(f"{runs} runs, {seeds} seeds" for runs, seeds in shapes)], lines)


def _power(count: int) -> None:
    lines = [
        [str(runs), *(f"{smallest_gain(count, runs, seeds):.1f}" for seeds in (2, 3, 5))]
        for runs in (2, 5, 11)
    ]
    print_table(["Runs", "2 seeds", "3 seeds", "5 seeds"], lines)


def _best(count: int) -> None:
    names = ("Equal", "Log-normal deviations (0.4)", "The baseline 5 times as noisy")
    shapes = [(5, 3), (11, 3)]
    lines = [[n, *(f"{holds_the_best(count, *s, NOISES[n]):.1%}" for s in shapes)] for n in names]
    print_table(["Seed noise", *(f"{runs} runs, {seeds} seeds" for runs, seeds in shapes)], lines)


def _advice(count: int) -> None:
    lines = [[f"{test}", f"{advice_settles(count, Noise(test=test)):.1%}"] for test in (0.3, 1)]
    print_table(["Test part", "Settled"], lines)


def _sequential(count: int) -> None:
    varied = Noise(log_spread=0.4, shared=0.3)
    cases: list[tuple[list[float], Noise]] = [
        ([0] * 4, Noise()),
        ([0] * 10, varied),
        ([4, 2, 0, -3], varied),
        ([4, 3, 2, 0, 0, 0, -1, -2, -4, -6], varied),
        ([2, *[0] * 9], varied),
    ]
    lines = [
        [str(gains), *(f"{x:.1%}" for x in until_decided(count, gains, n))] for gains, n in cases
    ]
    print_table(["True gains", "Runs saved", "False findings", "Gains found"], lines)


SECTIONS: dict[str, Callable[[int], None]] = {
    "power": _power,
    "false": _false,
    "best": _best,
    "advice": _advice,
    "sequential": _sequential,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--studies", type=int, default=10_000)
    arguments = parser.parse_args()
    for name in arguments.sections or SECTIONS:
        print(f"\n{name}\n", flush=True)
        SECTIONS[name](arguments.studies)


if __name__ == "__main__":
    main()
