"""Recognises samples that were logged several times, in predictions that have no ids.

A repeated sample is no new evidence, so counting it each time would make a promise look safer than
it is.
"""

import numpy as np
from numpy.typing import NDArray

from calibrant.posthoc.decisions._promise import Outputs

LEAST_REPEATED = 0.2  # of the rows. Fewer may have equal scores by chance
SATURATED = 1 - 1e-6
FEWEST_KINDS = 8  # of rows, whose counts are then unlikely to share a divisor by chance
MOST_VOTES = 1000


def repeated_samples(given: Outputs) -> NDArray[np.int64] | None:
    """Return a group number for each row if equal rows seem to be one sample, and else None.

    The scores of trees, and rounded ones, repeat too. But then rows with equal scores differ in
    their labels about as often as the scores say, and their counts are uneven.
    """
    scores = np.column_stack([given.probabilities, given.confidence, given.predicted])
    _, firsts, tie, sizes = np.unique(
        scores, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    pairs = np.column_stack([tie, given.known_labels])
    kinds, groups, counts = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    if len(counts) >= FEWEST_KINDS and np.gcd.reduce(counts) > 1:
        return groups.astype(np.int64)
    confidence = given.confidence[firsts]
    is_tied = (sizes > 1) & (confidence < SATURATED)
    if is_tied[tie].mean() < LEAST_REPEATED:
        return None
    if given.correct[is_tied[tie]].all() and _are_votes(confidence[is_tied]):
        return None
    mixed = (np.bincount(kinds[:, 0]) > 1)[is_tied].sum()
    expected = (1 - confidence**sizes - (1 - confidence) ** sizes)[is_tied].sum()
    return groups.astype(np.int64) if mixed <= expected / 4 else None


def _are_votes(shares: NDArray[np.float64]) -> bool:
    """Whether the shares are whole numbers out of one total, as a forest's or rounded ones are."""
    votes = np.outer(np.arange(1, MOST_VOTES + 1), shares[:50])
    return bool((np.abs(votes - votes.round()).max(axis=1) < 1e-3).any())
