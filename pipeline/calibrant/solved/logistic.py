"""Multinomial logistic regression: the W and b that minimise Σ cross-entropy + λ‖W‖²/2.

λ is 1/C of scikit-learn, whose solver this calls. Unless the run names it, λ is lowered step by
step, each fit starting from the one before, until the validation loss has stopped falling.
"""

import math
import warnings

import numpy as np
from pydantic import PositiveFloat

from calibrant.config.base import BaseSettings
from calibrant.errors import warn
from calibrant.solved import Floats, Labelled, validation_losses
from calibrant.solved._linear import LinearSolver

STRENGTHS = (1e4, 3e3, 1e3, 300, 100, 30, 10, 3, 1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001)
PATIENCE = 2  # weaker penalties that are tried after the best one
TOLERANCE = 3e-5  # of the mean loss's gradient. Features in float32 allow little less
MOST_ITERATIONS = 1000


class Settings(BaseSettings):
    coefficient: PositiveFloat | None = None  # λ


class Logistic(LinearSolver):
    def solve(self, train: Labelled, validation: Labelled) -> dict[str, float]:
        # Imported here, since it is slow to load and predicting does not need it.
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(tol=TOLERANCE, max_iter=MOST_ITERATIONS, warm_start=True)
        strengths = [self.settings.coefficient] if self.settings.coefficient else STRENGTHS
        lowest, best = math.inf, 0
        for at, strength in enumerate(strengths):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.set_params(C=1 / strength).fit(train.values, train.labels)
            self.set_weights(*_by_class(model.coef_, model.intercept_), train.labels)
            logits = validation.values @ self.weight + self.bias
            loss = float(validation_losses(logits, validation.labels).mean())
            if loss < lowest:
                lowest, best = loss, at
                kept, iterations = (self.weight, self.bias), int(model.n_iter_.max())
            elif at >= best + PATIENCE:
                break
        self.weight, self.bias = kept
        if iterations >= MOST_ITERATIONS:
            warn(f"logistic regression had not converged after {MOST_ITERATIONS:,} iterations.")
        return {"coefficient": strengths[best]}


def _by_class(coefficients: Floats, intercepts: Floats) -> tuple[Floats, Floats]:
    """W and b. For two classes scikit-learn has only the second one's. The first one's are 0."""
    if len(coefficients) == 1:
        return np.vstack([0 * coefficients, coefficients]).T, np.array([0, *intercepts])
    return coefficients.T, intercepts
