"""The fit of structured matrix scaling, beside that of its authors' library, probmetrics.

    python -m benchmarks.calibrator_speed

Only the fit is timed. The NLL on fresh samples shows that both found the same thing.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from probmetrics.calibrators import SMSCalibrator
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=3)
    rounds, lines = parser.parse_args().rounds, []
    for samples, classes in SIZES:
        (logits, labels), (new, true) = (simulated(samples, classes, seed) for seed in (0, 1))
        ours, theirs = [], []
        for _ in range(rounds):
            ours.append(timed(api.fit_calibrator, logits, labels, name="sms"))
            theirs.append(
                timed((oracle := SMSCalibrator()).fit, softmax(logits, axis=1), labels)[0]
            )
        found = ours[0][1].probabilities(new), oracle.predict_proba(softmax(new, axis=1))
        losses = (f"{-np.log(each[np.arange(samples), true]).mean():.5f}" for each in found)
        seconds = [each for each, _ in ours]
        size = f"{samples:,} × {classes}"
        lines.append([size, f"{np.median(seconds):.2f}", ratio(theirs, seconds), *losses])
    print_table(["Size", "Seconds", "probmetrics, times ours", "NLL", "Its NLL"], lines)


if __name__ == "__main__":
    main()
