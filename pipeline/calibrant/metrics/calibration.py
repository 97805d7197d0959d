"""Calibration errors over bins of confidence: ECE in three forms, MCE and ECD."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats, pieces


def bin_index(confidence: Floats, bins: int) -> NDArray[np.intp]:
    """Each confidence's bin, from 0. A confidence on an edge belongs to the bin below it."""
    return np.searchsorted(np.arange(1, bins) / bins, confidence, side="left")


@dataclass(frozen=True)
class Bins:
    """Sums over the samples whose confidence lies in ((i − 1)/M, i/M], for i = 1 … M."""

    counts: NDArray[np.intp]
    confidence_sums: Floats
    correct_sums: Floats

    @classmethod
    def of(cls, confidence: ArrayLike, correct: ArrayLike, bins: int) -> Self:
        values = np.asarray(confidence, dtype=np.float64)
        index = bin_index(values, bins)

        def total(weights: ArrayLike) -> Floats:
            return np.bincount(index, np.asarray(weights, dtype=np.float64), bins).astype(float)

        return cls(np.bincount(index, minlength=bins), total(values), total(correct))

    def __add__(self, other: "Bins") -> "Bins":
        return Bins(
            self.counts + other.counts,
            self.confidence_sums + other.confidence_sums,
            self.correct_sums + other.correct_sums,
        )

    def filled(self) -> tuple[NDArray[np.intp], Floats, Floats]:
        """The count, mean confidence and accuracy of each bin that holds a sample."""
        used = self.counts > 0
        counts = self.counts[used]
        return counts, self.confidence_sums[used] / counts, self.correct_sums[used] / counts

    def ece(self) -> float:
        """Expected calibration error: the mean gap between accuracy and confidence."""
        return float(np.abs(self.correct_sums - self.confidence_sums).sum() / self.counts.sum())

    def mce(self) -> float:
        """Maximum calibration error: the largest gap in any bin."""
        _, confidence, accuracy = self.filled()
        return float(np.abs(accuracy - confidence).max())

    def ecd(self) -> float:
        """Expected calibration divergence (Joo and Chung, equation 6)."""
        counts, confidence, accuracy = self.filled()
        # A bin at a confidence of exactly 1 with one error in it would be infinite.
        epsilon = np.finfo(np.float64).eps
        confidence = confidence.clip(epsilon, 1 - epsilon)
        divergence = -accuracy * np.log(confidence) - (1 - accuracy) * np.log1p(-confidence)
        return float(np.average(divergence, weights=counts))


def equal_mass_ece(confidence: ArrayLike, correct: ArrayLike, bins: int) -> float:
    """ECE over bins that hold equally many samples. Equal confidences stay in one bin."""
    values = np.asarray(confidence, dtype=np.float64)
    last_of_each = np.ceil(np.arange(1, bins) * len(values) / bins).astype(np.intp) - 1
    index = np.searchsorted(np.sort(values)[last_of_each], values, side="left")
    gaps = np.bincount(index, np.asarray(correct, dtype=np.float64) - values)
    return float(np.abs(gaps).sum() / len(values))


def classwise_ece(scored: ScoredSet, bins: int) -> float:
    """The mean over classes of the ECE of each class's own probability (Kull et al., 2019)."""
    # For each bin and class: the summed probability, minus the samples that have that label.
    gaps = np.zeros((bins, scored.classes))
    for rows, z in pieces(scored.predictions.logits):
        z /= scored.temperature
        z -= scored.softmax.top[rows, None]
        z -= scored.softmax.log_total[rows, None]
        probabilities = np.exp(z, out=z)
        of_label = probabilities[np.arange(len(z)), scored.labels[rows]]
        np.subtract.at(gaps, (bin_index(of_label, bins), scored.labels[rows]), 1)
        # With many classes nearly all probabilities lie in the first bin, and need no search.
        above = np.nonzero(probabilities > 1 / bins)
        np.add.at(gaps, (bin_index(probabilities[above], bins), above[1]), probabilities[above])
        probabilities[above] = 0
        gaps[0] += probabilities.sum(axis=0)
    return float(np.abs(gaps).sum() / (len(scored) * scored.classes))
