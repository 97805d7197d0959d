"""Computes from logits, (N, K), the few numbers for each sample that every metric is made of.

It works on some rows at a time, so a large test set is never copied into float64. It also works in
logarithms, so that very confident samples can still be ranked.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
TINY = 1e-300
# It stands for the logit of a probability of 0, since 0·inf is NaN.
IMPOSSIBLE = -1e150
# So many float64 numbers stay in a core's own cache from one operation to the next.
NUMBERS_AT_A_TIME = 1 << 15


def pieces(logits: NDArray[Any]) -> Iterator[tuple[slice, Floats]]:
    """Yields some rows at a time: their slice, and their logits as a copy in float64."""
    step = max(1, NUMBERS_AT_A_TIME // logits.shape[1])
    for start in range(0, len(logits), step):
        rows = slice(start, start + step)
        yield rows, logits[rows].astype(np.float64)


def top_classes(logits: NDArray[Any]) -> NDArray[np.intp]:
    """Each sample's predicted class. It works in parts, since `argmax` copies a slice of a wider
    array.
    """
    parts = np.array_split(logits, 1 + logits.size // 2**20)
    return np.concatenate([each.argmax(axis=1) for each in parts])


@dataclass(frozen=True)
class Softmax:
    """What the metrics need of each sample's softmax, from one exponential of each logit.

    With p the top probability, `log_odds` is log((1 − p)/p), and `log_total` is −log p. The
    logarithms rank samples where p has rounded to 1 and the entropy to 0.
    """

    top: Floats
    log_odds: Floats
    log_total: Floats
    log_entropy: Floats
    squared_probabilities: Floats
    squared_logits: Floats

    @classmethod
    def of(cls, logits: NDArray[Any], temperature: float = 1.0) -> "Softmax":
        top, second, mass, moment, squares, norms = np.empty((6, len(logits)))
        for rows, z in pieces(logits):
            z /= temperature
            norms[rows] = np.vecdot(z, z)
            best = np.arange(len(z)), z.argmax(axis=1)
            top[rows] = z[best]
            # The other classes are measured from the runner-up, or they could all underflow.
            z[best] = IMPOSSIBLE
            np.maximum(z, IMPOSSIBLE, out=z)
            second[rows] = z.max(axis=1)
            z -= second[rows, None]
            weights = np.exp(z)
            mass[rows] = weights.sum(axis=1)
            moment[rows] = np.vecdot(weights, z)
            squares[rows] = np.vecdot(weights, weights)
        lead = top - second
        log_odds = np.log(mass) - lead
        log_total = np.logaddexp(0, log_odds)
        # H = −log p + Σ over the other classes of their probability times their gap to the top.
        with np.errstate(divide="ignore"):
            of_top = np.where(log_total > TINY, np.log(log_total), log_odds)
            of_others = np.log(lead * mass - moment) - lead - log_total
        probabilities = (1 + squares * np.exp(-2 * lead)) * np.exp(-2 * log_total)
        return cls(top, log_odds, log_total, np.logaddexp(of_top, of_others), probabilities, norms)


def log_softmax(logits: ArrayLike) -> Floats:
    shifted = np.array(logits, dtype=np.float64)
    softmax = Softmax.of(shifted)
    shifted -= softmax.top[:, None]
    shifted -= softmax.log_total[:, None]
    return shifted


def entropy(logits: NDArray[Any]) -> Floats:
    """Of the softmax, in nats."""
    return np.exp(Softmax.of(logits).log_entropy)
