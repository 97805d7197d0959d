"""How a metric would vary with the test samples: a bootstrap that every row shares.

Each resample is a count for every sample. All rows and seeds get the same counts, so in a
difference between two rows, the luck that they have in common cancels.
"""

import zlib

import numpy as np
from numpy.typing import NDArray

from calibrant.metrics.calibration import bin_index
from calibrant.metrics.detection import placements
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats

RESAMPLES = 400
SAMPLES_AT_A_TIME = 2048
Rows = NDArray[np.intp]


class Resampler:
    def __init__(self, ece_bins: int) -> None:
        self.ece_bins = ece_bins
        self._counts: dict[tuple[str, int], NDArray[np.uint8]] = {}

    def replicates(
        self, test: ScoredSet, ood: dict[str, ScoredSet], rows: Rows, size: int
    ) -> dict[str, Floats]:
        """Each metric in each resample. `test` holds these `rows` of a test set of that `size`."""
        labels = test.predictions.known_labels
        score = test.predictions.ood_score
        placed = {
            name: placements(test.ood_scores[score], outside.ood_scores[score])
            for name, outside in ood.items()
        }
        columns = [
            np.ones(len(rows)),
            test.correct,
            -test.log_probabilities[np.arange(len(rows)), labels],
            *(inside for inside, _ in placed.values()),
        ]
        counts = self._resamples("", size)
        weight, *sums = _weighted_sums(counts, rows, np.column_stack(columns)).T
        # A resample of a tiny set can miss all of these rows.
        weight = np.maximum(weight, 1)
        gaps = test.correct - test.confidence
        bins = bin_index(test.confidence, self.ece_bins)
        by_bin = (
            _weighted_sums(counts, rows[bins == each], gaps[bins == each, None])[:, 0]
            for each in np.unique(bins)
        )
        found = {
            "accuracy": sums[0] / weight,
            "nll": sums[1] / weight,
            "ece": sum(map(np.abs, by_bin)) / weight,
        }
        for (name, (_, outside)), inside in zip(placed.items(), sums[2:], strict=True):
            # AUROC to first order in the counts (DeLong et al., 1988), which needs no new ranking.
            total = len(outside)
            others = _weighted_sums(
                self._resamples(name, total), np.arange(total), outside[:, None]
            )
            found[f"ood.{name}.auroc"] = inside / weight + others[:, 0] / total - outside.mean()
        return found

    def _resamples(self, name: str, size: int) -> NDArray[np.uint8]:
        """(size, RESAMPLES). A set's counts do not depend on the study's other sets."""
        if (name, size) not in self._counts:
            random = np.random.default_rng(zlib.crc32(name.encode()))
            counts = np.empty((RESAMPLES, size), dtype=np.uint8)
            for each in counts:
                each[:] = np.bincount(random.integers(size, size=size), minlength=size)
            self._counts[name, size] = np.ascontiguousarray(counts.T)
        return self._counts[name, size]


def _weighted_sums(counts: NDArray[np.uint8], rows: Rows, values: Floats) -> Floats:
    """values: (rows, C), to (RESAMPLES, C). In pieces, so the counts are never all in float64."""
    sums = np.zeros((RESAMPLES, values.shape[1]))
    for start in range(0, len(rows), SAMPLES_AT_A_TIME):
        piece = slice(start, start + SAMPLES_AT_A_TIME)
        sums += counts[rows[piece]].T.astype(np.float64) @ values[piece]
    return sums
