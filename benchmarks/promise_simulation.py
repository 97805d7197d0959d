"""How often each kind of promise, and each combination, is false on the population.

    python -m benchmarks.promise_simulation [--draws 1000]

A population is a large set of calibrated predictions. Each draw certifies on a few of them, and the
rule is then judged on all. A refusal promises nothing, and so misses nothing.
"""

import argparse
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import softmax

from calibrant.errors import CalibrantError
from calibrant.export.choosing import SHARE_OF_TS
from calibrant.export.scoring import Scorer
from calibrant.io.storage.predictions import Predictions
from calibrant.posthoc.calibrators import Fitted
from calibrant.posthoc.decisions import EACH, Flags, HeldOut, Outputs, Promises, certify
from calibrant.posthoc.decisions._fixed_sequence import FixedSequenceTests
from calibrant.posthoc.decisions.guarantee import Guarantee

CLASSES = ("common", "usual", "rare")
WEIGHTS = (1 - SHARE_OF_TS) / 2, SHARE_OF_TS, (1 - SHARE_OF_TS) / 2
POPULATION, SAMPLES = 100_000, 2000
AT_A_RISK: dict[str, Any] = {"guarantee": 0.9, "recall": {"rare": 0.9}, "precision": {"rare": 0.8}}
CASES: dict[str, dict[str, Any]] = {
    " + ".join(names): {name: AT_A_RISK[name] for name in names}
    for count in (1, 2, 3)
    for names in combinations(AT_A_RISK, count)
}
CASES["recall of each"] = {"recall": {EACH: 0.9}}
CASES["precision of each"] = {"precision": {EACH: 0.85}}
CASES["all, with unfamiliar and sets"] = AT_A_RISK | {"unfamiliar": 0.05, "sets": 0.9}


@dataclass
class Tally:
    certified: int = 0
    missed: int = 0
    answered: float = 0.0


def population(prior: tuple[float, ...] = (0.55, 0.3, 0.15), seed: int = 0) -> Outputs:
    """Three Gaussian classes. The model is Bayes's for the usual prior, whatever `prior` is."""
    random = np.random.default_rng(seed)
    labels = random.choice(3, POPULATION, p=np.divide(prior, sum(prior)))
    points = random.normal(size=(POPULATION, 3)) + 1.8 * np.eye(3)[labels]
    chances = softmax(1.8 * points + np.log([0.55, 0.3, 0.15]), axis=1)
    top, strangeness = chances.max(axis=1), np.linalg.norm(points, axis=1)
    return Outputs(chances.argmax(axis=1), top, top, chances, strangeness, labels)


def is_missed(asked: Promises, answered: Flags, everyone: Outputs) -> bool:
    """From the definitions, and with none of the promises' own code."""
    wrong = answered & (everyone.predicted != everyone.labels)
    shares: list[tuple[float | None, Any]] = [(asked.guarantee, answered)]
    for label, name in enumerate(CLASSES):
        recall, precision = (
            own.get(name, own.get(EACH)) for own in (asked.recall, asked.precision)
        )
        shares += [(recall, everyone.labels == label)]
        shares += [(precision, answered & (everyone.predicted == label))]
    return any(share and wrong[rows].sum() > (1 - share) * rows.sum() for share, rows in shares)


def simulate(asked: Promises, draws: int, in_use: Outputs | None = None) -> Tally:
    """`in_use` is the population that the rule then meets, if that is another."""
    everyone, random, tally = population(), np.random.default_rng(1), Tally()
    in_use = everyone if in_use is None else in_use
    for _ in range(draws):
        drawn = everyone.take(random.integers(POPULATION, size=SAMPLES))
        try:
            rule, _ = certify(asked, HeldOut(drawn, "a draw"), CLASSES)
        except CalibrantError:
            continue
        answered = rule.answers(in_use)
        tally.certified += 1
        tally.missed += is_missed(asked, answered, in_use)
        tally.answered += (answered.mean() - tally.answered) / tally.certified
    return tally


def simulate_picking(models: int, draws: int, is_shared: bool) -> int:
    """In how many draws some row is certified, where every row is just short at every threshold.

    Each model has three rows: as it is, after `ts` and after `sms`. They share the risk as in a
    study.
    """
    random, asked, certified = np.random.default_rng(models), Promises(guarantee=0.9), 0

    def just_short(labels: Any) -> Predictions:
        is_wrong = random.random(len(labels)) < 0.101
        predicted = (labels + is_wrong * random.integers(1, 3, len(labels))) % 3
        logits = random.normal(0, 0.5, (len(labels), 3)).clip(-1, 1)
        logits[np.arange(len(labels)), predicted] += 4
        return Predictions(logits.astype(np.float32), labels=labels)

    scorers = []
    for _ in range(models):
        validation = just_short(random.integers(3, size=500))
        fits = (Fitted.on(validation, name) for name in ("ts", "sms"))
        scorers.append([Scorer(None), *map(Scorer, fits)])
    for _ in range(draws):
        labels, passed = random.integers(3, size=SAMPLES), False
        for forms in scorers:
            test = just_short(labels)
            for scorer, weight in zip(forms, WEIGHTS, strict=True):
                passed = passed or _passes(asked, scorer(test), weight / models if is_shared else 1)
        certified += passed
    return certified


def _passes(asked: Promises, held_out: Outputs, risk_share: float) -> bool:
    """By the walks alone. The other checks could only refuse more."""
    (promise,) = asked.listed(CLASSES, risk_share)
    assert isinstance(promise, Guarantee)
    walks = FixedSequenceTests(promise.share, promise.risk, promise.stated_risk)
    return walks.lowest(held_out.certainty, held_out.correct) is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    draws = parser.parse_args().draws
    cases = [(name, Promises(**options), None) for name, options in CASES.items()]
    found = {name: simulate(asked, draws, in_use) for name, asked, in_use in cases}
    # From 15% of the inputs to 75%.
    commoner = population((0.55, 0.3, 2.55), seed=2)
    found["recall, five times as common"] = simulate(Promises(**CASES["recall"]), draws, commoner)
    for name, tally in found.items():
        figures = (
            f"certified {tally.certified}, missed {tally.missed}, answered {tally.answered:.1%}"
        )
        print(f"{name:32} {figures}", flush=True)
    for models in (1, 3, 9):
        shared, whole = (simulate_picking(models, draws, is_shared) for is_shared in (True, False))
        print(f"The best of {models} models: false in {shared} draws; without sharing, in {whole}")


if __name__ == "__main__":
    main()
