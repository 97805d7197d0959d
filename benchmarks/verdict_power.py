"""How often the verdict is wrong, and how small a gain it finds, under many kinds of seed noise.

    python -m benchmarks.verdict_power [--studies N] [SECTION...]

The studies of `simulated_studies.py` go through the code of `evaluate`.
"""

import argparse
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from benchmarks.simulated_studies import NOISES, Noise, grouped_evidence, studies, with_a_wild_loser
from benchmarks.timing import print_table
from calibrant.analysis.comparison import primary_comparisons
from calibrant.analysis.evidence import Evidence
from calibrant.analysis.looks import LEVEL_A_LOOK, LOOKS, next_look
from calibrant.analysis.results import MOST_SEEDS_ADVISED
from calibrant.analysis.verdict import best_set, decide


def false_findings(count: int, runs: int, seeds: int, noise: Noise) -> float:
    """The share of studies of equal methods that have a primary finding."""
    return _with_a_finding(each.evidence(seeds) for each in studies(count, runs, seeds, noise))


def false_findings_in_groups(count: int, by_group: bool) -> float:
    return _with_a_finding(grouped_evidence(count, runs=5, seeds=3, by_group=by_group))


def _with_a_finding(every: Iterable[Evidence]) -> float:
    found = [any(c.verdict != "cannot tell" for c in primary_comparisons(each)) for each in every]
    return float(np.mean(found))


def changed_by_a_loser(count: int, runs: int = 4, seeds: int = 3) -> float:
    """The share of studies in which a losing coefficient moves another method's interval."""
    changed = 0
    for study in studies(count, runs, seeds, Noise()):
        evidence = study.evidence(seeds)
        before, after = map(primary_comparisons, (evidence, with_a_wild_loser(evidence)))
        changed += before[:-1] != after[:-1]
    return changed / count


def found_for_a_twin(count: int, gain: float, runs: int = 5, seeds: int = 3) -> float:
    """How often a row with the baseline's own weights gets a finding, at a true `gain`.

    Its differences from the baseline are a fifth of the other rows'.
    """
    found = 0
    for study in studies(count, runs, seeds, Noise()):
        study = study.with_a_twin(0.2).with_gains([gain, *[0] * (runs - 2)])
        found += primary_comparisons(study.evidence(seeds))[0].verdict != "cannot tell"
    return found / count


def smallest_gain(count: int, runs: int, seeds: int) -> float:
    """The gain that 80% of the studies find."""
    needed = []
    for study in studies(count, runs, seeds, Noise()):
        evidence = study.evidence(seeds)
        pair = evidence.primary_pairs[0]
        needed.append(evidence.decisive_half_width(*pair) - evidence.decisive_gap(*pair).value)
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
        for row in decide(first, primary_comparisons(first)).open:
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
            wanted = next_look(evidence.rows, decide(evidence, primary).open, None, seeds)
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


def _grouped(count: int) -> None:
    lines = [
        [name, f"{false_findings_in_groups(count, by_group):.1%}"]
        for name, by_group in (("Groups", True), ("Single samples", False))
    ]
    print_table(["Resampled", "False findings, 5 runs, 3 seeds"], lines)


def _pooling(count: int) -> None:
    lines = [["A losing coefficient moves another's interval", f"{changed_by_a_loser(count):.1%}"]]
    for gain in (0, 1.5):
        found = found_for_a_twin(count, gain)
        lines.append([f"A finding for shared weights, at a gain of {gain}", f"{found:.1%}"])
    print_table(["Case", "Studies"], lines)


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
    "grouped": _grouped,
    "pooling": _pooling,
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
