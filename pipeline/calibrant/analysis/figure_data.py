"""The numbers behind the figures, computed apart from drawing them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.metrics.calibration import Bins
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats

ENTROPY_BINS = 40


class PooledSeeds:
    """Reliability bins and entropy histograms, summed over a row's seeds."""

    def __init__(self, ece_bins: int) -> None:
        self._ece_bins = ece_bins
        self._bins = Bins.of([], [], ece_bins)
        self._test: dict[str, NDArray[np.intp]] = {}
        self._ood: dict[str, NDArray[np.intp]] = {}

    def add(self, test: ScoredSet, ood: dict[str, ScoredSet]) -> None:
        self._bins += Bins.of(test.confidence, test.correct, self._ece_bins)
        highest = float(np.log(test.logits.shape[1]))

        def count(into: dict[str, NDArray[np.intp]], name: str, entropy: Floats) -> None:
            counts = np.histogram(entropy.clip(0, highest), ENTROPY_BINS, (0, highest))[0]
            into[name] = into.get(name, 0) + counts

        count(self._test, "correct", test.ood_scores["entropy"][test.correct])
        count(self._test, "wrong", test.ood_scores["entropy"][~test.correct])
        for name, outside in ood.items():
            count(self._ood, name, outside.ood_scores["entropy"])

    def reliability(self) -> dict[str, Any]:
        """`counts` has every bin; the other lists have the bins that hold a sample."""
        filled, confidence, accuracy = self._bins.filled()
        return {
            "counts": self._bins.counts.tolist(),
            "samples": filled.tolist(),
            "confidence": confidence.tolist(),
            "accuracy": accuracy.tolist(),
        }

    def entropy(self) -> dict[str, Any]:
        """Counts in equal bins from 0 to log K."""
        return {
            **{name: counts.tolist() for name, counts in self._test.items()},
            "ood": {name: counts.tolist() for name, counts in self._ood.items()},
        }


def training_curves(histories: list[list[dict[str, Any]]]) -> dict[str, Any]:
    """For `train_nll`, `validation_nll` and so on: the mean and range over seeds, by epoch."""
    curves = {}
    for split in ("train", "validation"):
        for name in histories[0][0][split]:
            values = np.array([[epoch[split][name] for epoch in each] for each in histories])
            curves[f"{split}_{name}"] = {
                "mean": values.mean(axis=0).tolist(),
                "low": values.min(axis=0).tolist(),
                "high": values.max(axis=0).tolist(),
            }
    return curves
