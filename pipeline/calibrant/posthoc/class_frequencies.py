"""Estimates how common each class has become, from a model's probabilities and no label.

It assumes that the classes' frequencies have moved, and that each class looks as it did.
"""

import numpy as np

from calibrant.metrics.softmax import Floats

MOST_STEPS = 1000
TOLERANCE = 1e-6
TINY = 1e-12


def estimate_frequencies(probabilities: Floats, before: Floats) -> Floats:
    """The EM of Saerens, Latinne and Decaestecker (2002), for probabilities of shape (N, K).

    `before` has the frequencies under which those probabilities are calibrated.
    """
    found = before = np.maximum(before, TINY)
    for _ in range(MOST_STEPS):
        found, last = _mean_when_weighted(probabilities, found / before), found
        if np.abs(found - last).max() < TOLERANCE:
            break
    return found


def correcting_weights(probabilities: Floats, frequencies: Floats) -> Floats:
    """A weight for each class's probability, with which their means are these `frequencies`.

    Without it, a model that is calibrated for other frequencies would mislead the estimate.
    """
    weights = np.ones(len(frequencies))
    for _ in range(MOST_STEPS):
        means = _mean_when_weighted(probabilities, weights)
        if np.abs(means - frequencies).max() < TOLERANCE:
            break
        weights = np.clip(weights * frequencies / np.maximum(means, TINY), TINY, 1 / TINY)
    return weights


def _mean_when_weighted(probabilities: Floats, weights: Floats) -> Floats:
    """The mean of the rows, after each is multiplied by the weights and made to sum to 1."""
    totals = np.maximum(probabilities @ weights, np.finfo(float).tiny)
    return np.asarray(weights * ((1 / totals) @ probabilities) / len(probabilities))
