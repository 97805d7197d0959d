"""Cross-fitting: how a calibrator is judged on the only samples that it can be fitted to.

The set is cut into folds, and each fold is calibrated by a fit to the other folds. So no sample is
measured by a calibrator that has seen it.
"""

from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.scored_set import ScoredSet
from calibrant.posthoc.calibrators import (
    Calibrator,
    Fitted,
    Predictions,
    State,
    as_predictions,
    find_calibrator,
)

FOLDS = 5


def cross_fit(test: Predictions | TopLabels, name: str, train: Predictions | None = None) -> Fitted:
    """Fit the calibrator `name` once for each fold of `test`, and return the fits as one.

    Apply the result to all of `test`, in the same order, so that each sample meets the fit that
    left it out. The samples of any other set are shared among the fits at random.
    """
    predictions = as_predictions(test)
    folds = _folds(len(predictions.logits))
    fits = [Fitted.on(predictions.take(folds != fold), name, train) for fold in range(FOLDS)]
    warnings = [np.array(fit.warning) for fit in fits if fit.warning]
    return Fitted(name, _ByFold(fits), {"warning": warnings[0]} if warnings else {})


def can_be_judged(validation: Predictions | TopLabels, name: str) -> bool:
    """Whether `validation` can show what the calibrator is worth, though it is fitted there."""
    if not find_calibrator(name).fits_validation:
        return True
    scored = ScoredSet(validation) if isinstance(validation, Predictions) else validation
    # Where no sample is wrong, a calibrator gains only by claiming certainty.
    return not (scored.correct.all() or would_suppress_a_class(validation, name))


def would_suppress_a_class(validation: Predictions | TopLabels, name: str) -> bool:
    """True for a calibrator that treats classes differently, if `validation` lacks a class.

    It would gain by that on these samples alone.
    """
    calibrator, predictions = find_calibrator(name), as_predictions(validation)
    lacks_a_class = len(np.unique(predictions.known_labels)) < predictions.logits.shape[1]
    return lacks_a_class and calibrator.changes_class and calibrator.fits_validation


def fair_fit(
    validation: Predictions | TopLabels, name: str, train: Predictions | None = None
) -> Fitted:
    """The fit by which a calibrator competes on `validation`: cross-fitted, if that is possible.

    On the samples that it was fitted to, the most flexible calibrator would always win.
    """
    has_enough = len(as_predictions(validation).logits) >= 2 * FOLDS
    return cross_fit(validation, name, train) if has_enough else Fitted.on(validation, name, train)


class _ByFold(Calibrator):
    def __init__(self, fits: list[Fitted]) -> None:
        self._fits = fits
        self.title = f"cross-fitted {fits[0].calibrator.title}"
        self.changes_class = fits[0].calibrator.changes_class

    def apply(self, state: State, predictions: Predictions) -> Predictions:
        logits: NDArray[Any] = np.empty(predictions.logits.shape)
        folds, temperatures = _folds(len(logits)), []
        for fold in np.unique(folds):
            rows = folds == fold
            found = self._fits[fold](predictions.take(rows))
            logits[rows] = found.logits.astype(np.float64) / found.temperature
            temperatures.append(found.temperature)
        # The tables then show the folds' mean temperature.
        mean = fmean(temperatures)
        logits *= mean
        return replace(predictions, logits=logits, kind=found.kind, temperature=mean)


def _folds(samples: int) -> NDArray[np.intp]:
    # Shuffled, since a file may be sorted by class.
    return np.random.RandomState(0).permutation(samples) % FOLDS
