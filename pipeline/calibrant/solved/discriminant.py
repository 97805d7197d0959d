"""The shrunk linear discriminant: a Gaussian for each class, all with one covariance.

Σ = (1 − α)·S + α·(trace S / D)·I, where S is the covariance within classes (Friedman, 1989)
logit k = (xᵀΣ⁻¹μₖ − μₖᵀΣ⁻¹μₖ/2 + log πₖ) / T

It needs no iterations, and often beats logistic regression where a class has few samples. Features
are not Gaussian, so at T = 1 it is far too confident. Validation data chooses T, and also α unless
the run names it.
"""

import math
from typing import Annotated, Any

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.
from numpy.typing import NDArray
from pydantic import Field

from calibrant.config.base import BaseSettings
from calibrant.solved import Floats, Labelled, validation_losses
from calibrant.solved._linear import LinearSolver

SHRINKAGES = (0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 0.9, 1.0)
LOWEST_TEMPERATURE, HIGHEST_TEMPERATURE = 0.1, 1e6
ROWS_AT_A_TIME = 4096
# Inputs have a variance of about 1. With one sample a class, none of it lies within classes.
LEAST_VARIANCE = 1e-3


class Settings(BaseSettings):
    coefficient: Annotated[float, Field(gt=0, le=1)] | None = None  # α


class Discriminant(LinearSolver):
    def solve(self, train: Labelled, validation: Labelled) -> dict[str, float]:
        means, within, priors = _gaussians(train)
        variances, axes = np.linalg.eigh(within)
        typical = max(float(variances.mean()), LEAST_VARIANCE)
        shrinkages = [self.settings.coefficient] if self.settings.coefficient else SHRINKAGES
        lowest = math.inf
        for shrinkage in shrinkages:
            shrunk = (1 - shrinkage) * variances.clip(0) + shrinkage * typical
            weight = (axes / shrunk) @ (axes.T @ means.T)
            bias = np.log(priors) - np.vecdot(means, weight.T) / 2
            self.set_weights(weight, bias, train.labels)
            logits = validation.values @ self.weight + self.bias
            loss, temperature = _best_temperature(logits, validation.labels)
            if loss < lowest:
                lowest, kept = loss, (weight / temperature, bias / temperature)
                chosen = {"coefficient": shrinkage, "temperature": temperature}
        self.set_weights(*kept, train.labels)
        return chosen


def _gaussians(train: Labelled) -> tuple[Floats, Floats, Floats]:
    """The means (classes, D) of the classes that have samples, S, and the classes' shares."""
    _, members, sizes = np.unique(train.labels, return_inverse=True, return_counts=True)
    width = train.values.shape[1]
    sums, squares = np.zeros((len(sizes), width)), np.zeros((width, width))
    for start in range(0, len(members), ROWS_AT_A_TIME):
        rows = slice(start, start + ROWS_AT_A_TIME)
        piece: Any = train.values[rows].astype(np.float64)
        piece = piece.toarray() if scipy.sparse.issparse(piece) else piece
        np.add.at(sums, members[rows], piece)
        squares += piece.T @ piece
    means = sums / sizes[:, None]
    return means, (squares - sums.T @ means) / len(members), sizes / len(members)


def _best_temperature(logits: Floats, labels: NDArray[np.int64]) -> tuple[float, float]:
    """The lowest validation loss of logits / T, and that T."""

    def loss(log_temperature: float) -> float:
        return float(validation_losses(logits / math.exp(log_temperature), labels).mean())

    bounds = math.log(LOWEST_TEMPERATURE), math.log(HIGHEST_TEMPERATURE)
    found = scipy.optimize.minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-3})
    return float(found.fun), math.exp(found.x)
