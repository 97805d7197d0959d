"""How often the intervals and verdicts are right, in simulated studies whose truth is known.

    python -m benchmarks.verdict_simulation [--studies 300]

A simulated model has two classes. Each test sample has a difficulty that all models share, and
each model adds noise of its own. A seed moves the model's skill and its overconfidence. The
studies go through the code that real ones do, from logits to verdicts.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from calibrant.analysis.comparison import primary_comparisons, row_intervals, secondary_comparisons
from calibrant.analysis.evidence import Evidence
from calibrant.analysis.intervals import Spread
from calibrant.analysis.resampling import Resampler
from calibrant.analysis.results import Comparison, Identity
from calibrant.io.storage.predictions import Predictions
from calibrant.metrics.calibration import Bins
from calibrant.metrics.detection import auroc
from calibrant.metrics.noise_floor import noise_floor
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.scoring import nll
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.ensemble import pool

BINS = 15
METRICS = ("accuracy", "nll", "ece", "ood.far.auroc")
SHARED, OWN = 0.9, np.sqrt(1 - 0.9**2)  # of a sample's noise, whose variance is 1
OOD_MARGIN = 0.5  # the deviation of an OOD sample's margin, which is 0 on average
TEST_SAMPLES = 1000
EQUAL_METHODS = 10
# The equal methods and the seeds.
SETTINGS = [
    ("steady", 3),
    ("calibrated", 3),
    ("varying", 2),
    ("varying", 3),
    ("varying", 5),
]
Spreads = dict[str, Spread]


def with_entropy(predictions: Predictions) -> ScoredSet:
    scored = ScoredSet(predictions)
    scored.ood_scores["entropy"] = scored.softmax.log_entropy
    return scored


@dataclass(frozen=True)
class Method:
    """The margin is N(skill, 1), and calibrated log-odds would be 2·skill·margin."""

    skill: float = 1.0
    overconfidence: float = 2.0
    skill_spread: float = 0.03
    overconfidence_spread: float = 0.05

    def model(
        self, random: np.random.Generator, test: Floats, ood: Floats
    ) -> tuple[ScoredSet, ScoredSet]:
        """`test` and `ood` are the samples' shared noise. Every label is 0."""
        skill = random.normal(self.skill, self.skill_spread)
        slope = 2 * skill * self.overconfidence * random.lognormal(0, self.overconfidence_spread)

        def scored(shared: Floats, mean: float, deviation: float) -> ScoredSet:
            margin = mean + deviation * (SHARED * shared + OWN * random.normal(size=len(shared)))
            logits = np.column_stack([slope * margin, np.zeros(len(margin))]).astype(np.float32)
            return with_entropy(Predictions(logits, labels=np.zeros(len(margin), dtype=np.int64)))

        return scored(test, skill, 1.0), scored(ood, 0.0, OOD_MARGIN)


STEADY = Method()
# Here the seeds' part of the variance is about as large as the samples', which is the hard case.
VARYING = Method(skill_spread=0.09, overconfidence_spread=0.15)
CALIBRATED = Method(overconfidence=1.0)
CLEARLY_BETTER = Method(skill=1.4, overconfidence=1.2)


def measure(test: ScoredSet, ood: ScoredSet) -> list[float]:
    return [
        float(test.correct.mean()),
        nll(test),
        Bins.of(test.confidence, test.correct, BINS).ece(),
        auroc(test.ood_scores["entropy"], ood.ood_scores["entropy"]) or 0.0,
    ]


def truth(method: Method, size: int, models: int) -> dict[str, float]:
    """The mean over many seeds, each on a fresh test set of this size."""
    random = np.random.default_rng(1)
    values = [measure(*method.model(random, *random.normal(size=(2, size)))) for _ in range(models)]
    return dict(zip(METRICS, np.mean(values, axis=0), strict=True))


def row_spreads(
    method: Method, seeds: int, noise: Floats, random: np.random.Generator, resampler: Resampler
) -> Spreads:
    return spreads_of([method.model(random, *noise) for _ in range(seeds)], resampler)


def spreads_of(models: list[tuple[ScoredSet, ScoredSet]], resampler: Resampler) -> Spreads:
    values = np.array([measure(*model) for model in models])
    replicates = [resampler.replicates(test, {"far": ood}) for test, ood in models]
    return {
        name: Spread(values[:, index], np.array([each[name] for each in replicates]))
        for index, name in enumerate(METRICS)
    }


def identity(name: str, baseline: str, run: str, seeds: int) -> Identity:
    return Identity(
        plain_name=name, method=name, title=name, baseline=baseline, run=run, seeds=[*range(seeds)]
    )


def compare(rows: list[Identity], spreads: dict[str, Spreads]) -> list[Comparison]:
    evidence = Evidence(rows, spreads, "nll")
    return primary_comparisons(evidence) + secondary_comparisons(evidence)


def findings(rows: dict[str, Spreads], seeds: int) -> list[Comparison]:
    """Of every row against the first."""
    described = [identity(name, next(iter(rows)), name, seeds) for name in rows]
    return [each for each in compare(described, rows) if each.verdict != "cannot tell"]


def simulate(usual: Method, studies: int, seeds: int, size: int, methods: int) -> dict[str, float]:
    """Shares of the studies: each metric's coverage, and the false and the true findings."""
    true = truth(usual, size, 3 * studies)
    random = np.random.default_rng([seeds, size])
    resampler = Resampler(BINS)
    counts: Counter[str] = Counter()
    for _ in range(studies):
        noise = random.normal(size=(2, size))
        equal = {
            str(index): row_spreads(usual, seeds, noise, random, resampler)
            for index in range(methods)
        }
        better = row_spreads(CLEARLY_BETTER, seeds, noise, random, resampler)
        for name, (low, high) in row_intervals(equal["0"]).items():
            counts[name] += bool(low <= true[name] <= high)
        false = findings(equal, seeds)
        counts["false primary finding"] += any(each.family == "primary" for each in false)
        counts["any false finding"] += bool(false)
        true_ones = [c for c in findings({**equal, "better": better}, seeds) if c.row == "better"]
        counts["true finding"] += any(each.verdict == "better" for each in true_ones)
        counts["true primary finding"] += any(
            (each.family, each.verdict) == ("primary", "better") for each in true_ones
        )
    return {name: count / studies for name, count in counts.items()}


def pooled(members: list[tuple[ScoredSet, ScoredSet]]) -> tuple[ScoredSet, ScoredSet]:
    test, ood = (
        with_entropy(pool(s.predictions for s in sets)) for sets in zip(*members, strict=True)
    )
    return test, ood


def ensemble_coverage(method: Method, studies: int, seeds: int, size: int) -> dict[str, float]:
    """The share of intervals that hold an ensemble's true gain over its members."""
    random, resampler = np.random.default_rng([seeds, size]), Resampler(BINS)
    rows = [identity(name, "one", "one", seeds) for name in ("one", "pool")]
    rows[1] = replace(rows[1], is_ensemble=True)
    gains, intervals = [], []
    for study in range(4 * studies):
        noise = random.normal(size=(2, size))
        members = [method.model(random, *noise) for _ in range(seeds)]
        if study >= studies:
            gains.append(measure(*pooled(members)) - np.mean([measure(*m) for m in members], 0))
            continue
        left_out = np.array(
            [measure(*pooled(members[:at] + members[at + 1 :])) for at in range(seeds)]
        )
        whole = spreads_of([pooled(members)], resampler)
        spreads = {
            "one": spreads_of(members, resampler),
            "pool": {m: whole[m].with_members(left_out[:, at]) for at, m in enumerate(METRICS)},
        }
        ends = {each.metric: (each.low, each.high) for each in compare(rows, spreads)}
        intervals.append([ends[metric] for metric in METRICS])
    (low, high), true = np.transpose(intervals, (2, 0, 1)), np.mean(gains, axis=0)
    return dict(zip(METRICS, ((low <= true) & (true <= high)).mean(axis=0), strict=True))


def floor_coverage(studies: int, size: int) -> float:
    """The share of perfectly calibrated models whose ECE lies in their noise floor's range."""
    random = np.random.default_rng(size)
    held = 0
    for _ in range(studies):
        confidence = 0.1 + 0.9 * random.beta(4, 1, size)
        ece = Bins.of(confidence, random.random(size) < confidence, BINS).ece()
        floor = noise_floor(confidence, BINS)
        held += floor["low"] <= ece <= floor["high"]
    return held / studies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--studies", type=int, default=300)
    studies = parser.parse_args().studies
    methods = {
        "steady": STEADY,
        "varying": VARYING,
        "calibrated": CALIBRATED,
        "better": CLEARLY_BETTER,
    }
    for name, method in methods.items():
        values = truth(method, TEST_SAMPLES, 500)
        print(name, ", ".join(f"{metric} {value:.3f}" for metric, value in values.items()))
    for name, seeds in SETTINGS:
        shares = simulate(methods[name], studies, seeds, TEST_SAMPLES, EQUAL_METHODS)
        listed = ", ".join(f"{what} {share:.1%}" for what, share in shares.items())
        print(f"{name}, {seeds} seeds: {listed}", flush=True)
    for seeds in (2, 3, 5):
        shares = ensemble_coverage(VARYING, studies, seeds, TEST_SAMPLES)
        listed = ", ".join(f"{what} {share:.1%}" for what, share in shares.items())
        print(f"an ensemble of {seeds} varying seeds: {listed}", flush=True)
    for size in (500, 2000, 10_000):
        print(f"noise floor, {size} samples: {floor_coverage(1000, size):.1%}", flush=True)


if __name__ == "__main__":
    main()
