"""Signs that a model's scores are not what their columns' names were taken for.

The checks work on a sample of the rows. `scores` is (n, K), and `labels` has each row's column.
A rise is measured in standard errors, so that a few rows seldom object by chance.
"""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

FEWEST_ROWS_TO_JUDGE = 20
FEWEST_ROWS_FOR_A_RANKING = 5
SOME_RISE, PLAIN_RISE = 2.0, 3.0
# Probabilities that were saved with two decimals still sum to 1 within this.
ROUNDING = 0.03


def sum_to_one(scores: Floats, share: float = 0.9) -> bool:
    """Whether this share of the rows are probabilities, or their logarithms."""
    probabilities = np.exp(scores) if scores.max() <= 0 else scores
    is_whole = (np.abs(probabilities.sum(axis=1) - 1) <= ROUNDING) & (
        probabilities.min(axis=1) >= 0
    )
    return bool(is_whole.mean() >= share)


def are_ranked(scores: Floats) -> bool:
    """Whether the scores fall along every row, or rise, as those of the top classes do."""
    steps = np.diff(scores, axis=1)
    is_sorted = (steps <= 0).all() or (steps >= 0).all()
    return bool(is_sorted and len(np.unique(steps, axis=0)) >= FEWEST_ROWS_FOR_A_RANKING)


def are_unlike_logits(scores: Floats, rise: Floats) -> bool:
    """Each of a model's logits goes below 0, has the others' scale, and rises with its label."""
    spreads = scores.std(axis=0)
    has_one_scale = spreads.max() <= 3 * spreads.min()
    has_both_signs = (scores.min(axis=0) < 0).all()
    return not (has_one_scale and has_both_signs and rise.diagonal().min() >= SOME_RISE)


def rises(scores: Floats, labels: NDArray[np.int64]) -> Floats:
    """By label and column, (K, K): how far that label's rows lie above the other rows."""
    members = labels[:, None] == np.arange(scores.shape[1])
    counts = members.sum(axis=0)[:, None]
    spread = np.sqrt(counts * (1 - counts / len(scores))) * scores.std(axis=0)
    lead = members.T.astype(np.float64) @ (scores - scores.mean(axis=0))
    return np.where(spread > 1e-12, lead / np.maximum(spread, 1e-12), 0)


def total_rise(rise: Floats) -> float:
    """How far the scores, taken together, rise with their own labels."""
    classes = len(rise)
    return float(rise.trace() * math.sqrt(classes - 1) / classes)


def lead_over_guessing(is_right: Flags, classes: int) -> float:
    """How far the accuracy lies above that of a guess among so many classes."""
    chance = 1 / max(classes, 2)
    return float((is_right.mean() - chance) / math.sqrt(chance * (1 - chance) / len(is_right)))


def misplaced_column(rise: Floats) -> int | None:
    """Return a column that falls with its own label, or that plainly belongs to another one."""
    # Among many classes, some will stand out by chance.
    beyond_chance = PLAIN_RISE + 1.5 * math.log10(len(rise) / 2)
    own = rise.diagonal()
    if own.min() < -beyond_chance:
        return int(own.argmin())
    for column, label in enumerate(rise.argmax(axis=0)):
        is_mutual = rise[label].argmax() == column
        if is_mutual and rise[label, column] > beyond_chance + max(own[label], own[column], 0):
            return column
    return None


def rise_when_right(confidence: Floats, is_right: Flags) -> float | None:
    """How much higher the confidence is in right answers. None if there is too little to go by."""
    if min(is_right.sum(), (~is_right).sum()) < FEWEST_ROWS_FOR_A_RANKING:
        return None
    both = np.column_stack([confidence, confidence])
    return float(rises(both, is_right.astype(np.int64))[1, 1])


def is_too_good(confidence: Floats, is_right: Flags) -> bool:
    """Whether there is no error, though the model itself expects some."""
    doubt = 1 - confidence
    return bool(is_right.all() and (doubt.sum() >= 2 or doubt.mean() >= 0.01))


def one_threshold_parts(score: Floats, is_second: Flags) -> bool:
    """Whether every row of the second class has a higher score than every row of the first."""
    first, second = score[~is_second], score[is_second]
    return bool(min(len(first), len(second)) >= 5 and first.max() < second.min())
