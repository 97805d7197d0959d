"""From logits, (N, K), to what every metric is made of."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
TINY = 1e-300


def log_softmax(logits: ArrayLike) -> Floats:
    shifted = np.array(logits, dtype=np.float64)
    shifted -= shifted.max(axis=1, keepdims=True)
    shifted -= np.logaddexp(0, _log_odds_against_top(shifted))[:, None]
    return shifted


def log_odds_against_top(logits: ArrayLike) -> Floats:
    """log((1 − p)/p) for the top probability p. It ranks as −p does, and p rounds to 1."""
    values = np.asarray(logits, dtype=np.float64)
    return _log_odds_against_top(values - values.max(axis=1, keepdims=True))


def _log_odds_against_top(shifted: Floats) -> Floats:
    others = shifted.copy()
    others[np.arange(len(others)), others.argmax(axis=1)] = -np.inf
    return logsumexp(others)


def logsumexp(logits: ArrayLike) -> Floats:
    values = np.asarray(logits, dtype=np.float64)
    top = values.max(axis=1)
    shift = np.where(np.isfinite(top), top, 0)
    with np.errstate(divide="ignore"):
        total: Floats = shift + np.log(np.exp(values - shift[:, None]).sum(axis=1))
    return total


def log_entropy(log_probabilities: Floats) -> Floats:
    """It ranks as entropy does, which underflows to 0 at a low temperature."""
    surprise = -log_probabilities
    # Where the top probability has rounded to 1, its surprise is the odds against it.
    log_surprise = np.where(
        surprise > TINY,
        np.log(surprise.clip(TINY, 1 / TINY)),
        log_odds_against_top(log_probabilities)[:, None],
    )
    return logsumexp(log_probabilities + log_surprise)


def entropy(log_probabilities: Floats) -> Floats:
    """In nats. A probability of 0 adds nothing."""
    probabilities = np.exp(log_probabilities)
    total: Floats = -(probabilities * np.where(probabilities > 0, log_probabilities, 0)).sum(axis=1)
    return total
