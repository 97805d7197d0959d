"""Measures how well a reading's scores agree with its labels, for the objections to judge by."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from calibrant.io.objections import scores as checks
from calibrant.io.predictions.column_names import LOGITS, says_logarithm
from calibrant.io.predictions.raw_table import sampled
from calibrant.io.predictions.readings import Reading


class Evidence:
    """What needs labels, or more rows than the file has, is None, 0 or False."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._has_enough_rows = len(reading.some) >= checks.FEWEST_ROWS_TO_JUDGE

    @cached_property
    def rise(self) -> NDArray[np.float64] | None:
        """For the scores of classes, `checks.rises`."""
        some, indices = self._reading.some, self._reading.indices
        if indices is None or not self._has_enough_rows or some.shape[1] > len(some):
            return None
        if len(np.unique(indices)) < 2:
            return None
        return checks.rises(np.c_[-some, some] if some.shape[1] == 1 else some, sampled(indices))

    @cached_property
    def rise_when_right(self) -> float | None:
        """For a confidence, `checks.rise_when_right`."""
        is_right = self._reading.is_right
        if is_right is None or not self._has_enough_rows:
            return None
        return checks.rise_when_right(self._reading.confidence, is_right)

    @property
    def is_near_chance(self) -> bool:
        if self._reading.is_confidence:
            return self.rise_when_right is not None and self.rise_when_right < checks.SOME_RISE
        return self.rise is not None and checks.total_rise(self.rise) < checks.SOME_RISE

    @property
    def strength(self) -> float:
        """By how many standard errors the model beats guessing."""
        reading = self._reading
        if reading.labels and reading.is_right is not None and self._has_enough_rows:
            return checks.lead_over_guessing(reading.is_right, len(reading.labels.keys))
        return 0 if self.rise is None else checks.total_rise(self.rise)

    @property
    def is_perfect(self) -> bool:
        """Whether the labels follow from the scores, although the model itself expects errors."""
        reading = self._reading
        if not self._has_enough_rows:
            return False
        if reading.is_right is not None:
            return checks.is_too_good(reading.confidence, reading.is_right)
        if reading.indices is None:
            return False
        labels, chances = sampled(reading.indices), self.probabilities
        is_right = chances.argmax(axis=1) == labels
        if len(reading.classes) == 2 and checks.one_threshold_parts(chances[:, 1], labels == 1):
            is_right = np.ones(len(labels), bool)
        return checks.is_too_good(chances.max(axis=1), is_right)

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """A rough view of the sampled scores as (n, K), before their kind is settled."""
        some, scores = self._reading.some, self._reading.scores
        if scores.is_single and says_logarithm(scores.words):
            some = np.exp(np.minimum(some, 0))
        if some.min() >= 0 and some.max() <= 1 + checks.ROUNDING and not scores.words & LOGITS:
            return np.c_[1 - some, some] if scores.is_single else some
        logits = np.c_[0 * some, some] if scores.is_single else some
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))
