"""What a rule's output looked like when it was made. `monitor` compares a log with that."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from calibrant.posthoc.class_frequencies import correcting_weights
from calibrant.posthoc.decisions._promise import STATUSES, UNREADABLE, Outputs
from calibrant.posthoc.decisions._rule import Rule

MOST_NUMBERS = 2_000_000  # that the weights are fitted on
SAMPLES_OF_AN_ABSENT_CLASS = 0.5


@dataclass(frozen=True)
class Usual:
    """The share of each status, each predicted class and each true class.

    They are as uncertain as shares of so many independent `samples`. `weights` make the mean of the
    model's probabilities equal `frequencies`.
    """

    samples: int
    statuses: dict[str, float]
    predicted: list[float]
    frequencies: list[float]
    weights: list[float]

    @classmethod
    def of(cls, rule: Rule, outputs: Outputs, classes: int, independent: int) -> Self:
        """`outputs` include duplicates and whole groups, as a log will."""
        statuses = rule.statuses(outputs)
        counts = np.bincount(outputs.known_labels, minlength=classes)
        frequencies = np.maximum(counts, SAMPLES_OF_AN_ABSENT_CLASS)
        frequencies /= frequencies.sum()
        weights = np.ones(classes)
        if outputs.probabilities.shape[1]:
            step = math.ceil(outputs.probabilities.size / MOST_NUMBERS)
            weights = correcting_weights(outputs.probabilities[::step], frequencies)
        return cls(
            independent,
            {each: float(np.mean(statuses == each)) for each in STATUSES if each != UNREADABLE},
            (np.bincount(outputs.predicted, minlength=classes) / len(outputs)).tolist(),
            frequencies.tolist(),
            weights.tolist(),
        )
