"""Computes the numbers behind the figures, so that drawing them needs no predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.analysis.results import ByClass, Curve, Entropies, Reliability
from calibrant.io.storage.model_record import EpochRecord
from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.calibration import Bins
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.selective import risks
from calibrant.metrics.softmax import Floats

ENTROPY_BINS = 40
COVERAGES = np.linspace(0.02, 1, 50)
NORMAL_QUANTILE = 1.959964  # of a 95% interval


class PooledSeeds:
    """Reliability bins, entropy histograms and the like, summed over a row's seeds."""

    def __init__(self, ece_bins: int, seeds: int) -> None:
        self._seeds = seeds
        self._risks: list[Floats] = []
        self._class_sums: Floats = np.zeros(1)
        self._ece_bins = ece_bins
        self._bins = Bins.of([], [], ece_bins)
        self._test: dict[str, NDArray[np.intp]] = {}
        self._ood: dict[str, NDArray[np.intp]] = {}

    def add(self, test: TopLabels, ood: Mapping[str, TopLabels]) -> None:
        """Adds one model's predictions."""
        self._bins += Bins.of(test.confidence, test.correct, self._ece_bins)
        highest = float(np.log(test.classes))
        rates = risks(test.doubt, test.correct)
        self._risks.append(np.interp(COVERAGES * len(rates), np.arange(1, len(rates) + 1), rates))
        # For each predicted class: its samples, their summed confidence, and those that are right.
        # Then the samples that truly are of the class.
        weights = None, test.confidence, test.correct
        sums = [np.bincount(test.predicted, each, test.classes) for each in weights]
        sums.append(np.bincount(test.labels, minlength=test.classes))
        self._class_sums = self._class_sums + np.array(sums)

        def count(into: dict[str, NDArray[np.intp]], name: str, entropy: Floats) -> None:
            counts = np.histogram(entropy.clip(0, highest), ENTROPY_BINS, (0, highest))[0]
            into[name] = into.get(name, 0) + counts

        if isinstance(test, ScoredSet):
            count(self._test, "correct", test.entropy[test.correct])
            count(self._test, "wrong", test.entropy[~test.correct])
        for name, outside in ood.items():
            if isinstance(outside, ScoredSet):
                count(self._ood, name, outside.entropy)

    def reliability(self) -> Reliability:
        filled, confidence, accuracy = self._bins.filled()
        # The seeds share their test samples, so a bin is worth one seed's count and no more.
        low, high = wilson_interval(accuracy, np.maximum(filled / self._seeds, 1))
        arrays = self._bins.counts, filled, confidence, accuracy, low, high
        return Reliability(*(each.tolist() for each in arrays))

    def risk_by_coverage(self) -> list[tuple[float, float]]:
        return list(zip(COVERAGES.tolist(), np.mean(self._risks, axis=0).tolist(), strict=True))

    def by_class(self) -> ByClass:
        counts, confidence, correct, members = self._class_sums.tolist()

        def means(sums: Any) -> list[float | None]:
            return [total / n if n else None for total, n in zip(sums, counts, strict=True)]

        gaps = np.subtract(confidence, correct).tolist()
        predicted = [count / self._seeds for count in counts]
        recall = [hits / n if n else None for hits, n in zip(correct, members, strict=True)]
        return ByClass(predicted, means(confidence), means(correct), means(gaps), recall)

    def entropy(self) -> Entropies | None:
        """The histograms, or None where only top labels were saved."""
        if not self._test:
            return None
        ood = {name: counts.tolist() for name, counts in self._ood.items()}
        return Entropies(self._test["correct"].tolist(), self._test["wrong"].tolist(), ood)


def wilson_interval(share: Floats, count: Floats) -> tuple[Floats, Floats]:
    """Wilson's 95% interval for a share of `count` trials, which stays wide at a share of 0 or 1.

    SciPy's version takes whole counts only, and these are means over seeds.
    """
    prior = NORMAL_QUANTILE**2 / count
    centre = (share + prior / 2) / (1 + prior)
    half = np.sqrt(prior * share * (1 - share) + prior**2 / 4) / (1 + prior)
    return np.minimum(centre - half, share), np.maximum(centre + half, share)


def training_curves(histories: list[list[EpochRecord]]) -> dict[str, Curve]:
    """Turns the seeds' histories into curves, named as `train_nll` and `validation_nll` are."""
    curves = {}
    for split in ("train", "validation"):
        by_seed = [[getattr(epoch, split) for epoch in history] for history in histories]
        for name in by_seed[0][0]:
            values = np.array([[epoch[name] for epoch in epochs] for epochs in by_seed])
            summaries = values.mean(axis=0), values.min(axis=0), values.max(axis=0)
            curves[f"{split}_{name}"] = Curve(*(each.tolist() for each in summaries))
    return curves
