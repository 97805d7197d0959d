"""The API's functions that fit a calibrator to arrays of logits, and that save and load it."""

import os
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.api._arrays import as_array, as_predictions
from calibrant.errors import CalibrantError, DamagedFileError
from calibrant.io.storage.files import read_arrays, write_arrays
from calibrant.io.storage.predictions import Predictions
from calibrant.metrics.scored_set import ScoredSet
from calibrant.posthoc.calibrators import Fitted, find_calibrator, require_calibrator


def fit_temperature(logits: ArrayLike, labels: ArrayLike) -> float:
    """The T in [0.01, 100] with the lowest NLL. It warns where the value should not be trusted."""
    return float(_fit(as_predictions(logits, as_array(labels)), "ts").state["temperature"])


class FittedCalibrator:
    """A calibrator with its state, as `fit_calibrator` and `load_calibrator` return it."""

    def __init__(self, fitted: Fitted, classes: int) -> None:
        self._fitted, self.name, self.classes = fitted, fitted.name, classes

    def probabilities(self, logits: ArrayLike) -> NDArray[np.float64]:
        given = as_predictions(logits, None)
        classes = given.logits.shape[1]
        if classes != self.classes:
            raise CalibrantError(f"logits has {classes} classes, and the fit had {self.classes}.")
        return np.exp(ScoredSet(self._fitted(given)).log_probabilities)

    def save(self, path: str | os.PathLike[str]) -> None:
        state = {f"state/{key}": value for key, value in self._fitted.state.items()}
        write_arrays(Path(path), {"calibrator": self.name, "classes": self.classes, **state})


def fit_calibrator(logits: ArrayLike, labels: ArrayLike, *, name: str = "ts") -> FittedCalibrator:
    """Fit a calibrator on samples that the model did not train on. A doubtful fit warns."""
    validation = as_predictions(logits, as_array(labels))
    classes = validation.logits.shape[1]
    require_calibrator(name, classes, "logits")
    return FittedCalibrator(_fit(validation, name), classes)


def load_calibrator(path: str | os.PathLike[str]) -> FittedCalibrator:
    """Load what `FittedCalibrator.save` wrote. The file holds numbers only, and no code."""
    try:
        saved = read_arrays(Path(path))
        name, classes = saved.pop("calibrator"), saved.pop("classes")
    except (DamagedFileError, KeyError) as error:
        problem = "is no saved calibrator, or is damaged" if Path(path).exists() else "is missing"
        raise CalibrantError(f"{path} {problem}.") from error
    require_calibrator(name, classes, str(path))
    state = {key.removeprefix("state/"): np.asarray(value) for key, value in saved.items()}
    return FittedCalibrator(Fitted(name, find_calibrator(name), state), classes)


def _fit(validation: Predictions, name: str) -> Fitted:
    fitted = Fitted.on(validation, name)
    if fitted.warning:
        warnings.warn(fitted.warning, stacklevel=3)
    return fitted
