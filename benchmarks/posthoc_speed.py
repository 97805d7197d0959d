"""Structured matrix scaling beside probmetrics, and the RMDS detector beside pytorch-ood.

    python -m benchmarks.posthoc_speed

The last column shows that both libraries found the same thing.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from probmetrics.calibrators import SMSCalibrator
from pytorch_ood.detector import RMD
from scipy.special import softmax

from benchmarks.timing import print_table, ratio
from calibrant import api
from calibrant.metrics.softmax import Floats

SIZES = [(50_000, 10), (5000, 100), (50_000, 100)]  # samples and classes


def simulated(samples: int, classes: int, seed: int) -> tuple[Floats, Any]:
    """Overconfident, with a scale and a bias for each class."""
    random, model = np.random.default_rng(seed), np.random.default_rng(classes)
    labels, logits = random.integers(classes, size=samples), random.normal(size=(samples, classes))
    logits[np.arange(samples), labels] += 3
    return logits * model.uniform(3, 6, classes) + model.normal(size=classes), labels


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start, result = time.perf_counter(), work(*arguments, **options)
    return time.perf_counter() - start, result


def scaling(samples: int, classes: int, rounds: int) -> list[str]:
    (logits, labels), (new, true) = (simulated(samples, classes, seed) for seed in (0, 1))
    ours, theirs = [], []
    for _ in range(rounds):
        seconds, fitted = timed(api.fit_calibrator, logits, labels, name="sms")
        ours.append(seconds)
        oracle = SMSCalibrator()
        theirs.append(timed(oracle.fit, softmax(logits, axis=1), labels)[0])
    found = fitted.probabilities(new), oracle.predict_proba(softmax(new, axis=1))
    losses = (f"{-np.log(each[np.arange(samples), true]).mean():.4f}" for each in found)
    work = f"Fit `sms`, {samples:,} × {classes}"
    return [work, f"{np.median(ours):.2f}", ratio(theirs, ours), f"NLL {' and '.join(losses)}"]


def detection(rounds: int) -> list[str]:
    """It is fitted on 50,000 features of 100 classes, and scores 10,000 others."""
    random, labels = np.random.default_rng(0), np.arange(60_000) % 100
    features = random.normal(size=(100, 512))[labels] + 3 * random.normal(size=(60_000, 512))
    units = torch.nn.functional.normalize(torch.tensor(features).float())
    train, new, known = units[:50_000], units[50_000:], torch.tensor(labels[:50_000])
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(timed(lambda: api.fit_detector("rmds", train, known).score(new)))
        theirs.append(timed(lambda: RMD(None).fit_features(train, known).predict_features(new)))
    seconds, agreement = [each for each, _ in ours], np.corrcoef(ours[0][1], theirs[0][1])[0, 1]
    times = [f"{np.median(seconds):.2f}", ratio([each for each, _ in theirs], seconds)]
    return ["Fit and score `rmds`, 50,000 × 512", *times, f"correlation {agreement:.5f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    lines = [*(scaling(*size, rounds) for size in SIZES), detection(rounds)]
    print_table(["Work", "Seconds", "The other's time, relative to ours", "Results"], lines)


if __name__ == "__main__":
    main()
