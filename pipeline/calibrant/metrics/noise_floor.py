"""Simulates the ECE that a model would score if it were perfectly calibrated.

On a finite test set that is not 0, so a measured ECE shows miscalibration only above this floor.
"""

import numpy as np
from numpy.typing import ArrayLike

from calibrant.metrics.calibration import bin_index

# One more draw of the same kind falls between the 10th and the 390th of 399 with a chance of 95%.
DRAWS, TAIL = 399, 10
MOST_NUMBERS_AT_A_TIME = 1 << 20


def noise_floor(confidence: ArrayLike, bins: int) -> dict[str, float]:
    """The mean and 95% range of ECE, when each sample is right with the chance that it claims."""
    # Sorted, so that a bin is one stretch, and the order of the samples plays no part.
    values = np.sort(np.asarray(confidence, dtype=np.float64))
    starts = np.unique(bin_index(values, bins), return_index=True)[1]
    claimed = np.add.reduceat(values, starts)
    random = np.random.default_rng(0)
    at_a_time = max(1, MOST_NUMBERS_AT_A_TIME // len(values))
    errors = []
    for done in range(0, DRAWS, at_a_time):
        correct = random.random((min(at_a_time, DRAWS - done), len(values))) < values
        hits = np.add.reduceat(correct, starts, axis=1, dtype=np.int32)
        errors.append(np.abs(hits - claimed).sum(axis=1) / len(values))
    ordered = np.sort(np.concatenate(errors))
    return {
        "mean": float(ordered.mean()),
        "low": float(ordered[TAIL - 1]),
        "high": float(ordered[-TAIL]),
    }
