"""Calibrators: one file each, found by name. Files that begin with `_` are helpers.

A file defines one subclass of `Calibrator`. Its name in `evaluate.calibrators` gives every row a
twin, named ROW+NAME.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import CalibrantError
from calibrant.runtime.plugins import find_class
from calibrant.storage.predictions import Predictions

__all__ = ["Calibrator", "Predictions"]
State = Mapping[str, NDArray[Any]]


class Calibrator:
    title = ""  # what sentences call it; by default they use the file's name
    changes_class = True  # whether it can change which class is predicted
    most_classes: int | None = None

    def fit(self, validation: Predictions) -> Mapping[str, ArrayLike]:
        """The state: numbers or arrays, by name. A text named `warning` becomes a note."""
        return {}

    def apply(self, state: State, predictions: Predictions) -> Predictions:
        """A copy with other `logits` or another `temperature`, from the state alone."""
        raise CalibrantError(f"{type(self).__name__} must define `apply`.")


def find_calibrator(name: str) -> Calibrator:
    calibrator: Calibrator = find_class(__name__, name, Calibrator)()
    calibrator.title = calibrator.title or f"the {name} calibration"
    return calibrator


@dataclass(frozen=True)
class Fitted:
    """A calibrator with its state. What a user's file returns is checked here."""

    name: str
    calibrator: Calibrator
    state: State

    @classmethod
    def on(cls, validation: Predictions, name: str) -> "Fitted":
        found = find_calibrator(name).fit(_read_only(validation))
        if not isinstance(found, Mapping) or any(map(_is_no_array, found.values())):
            raise _fault(name, "`fit` must return a dictionary of numbers or arrays")
        state = {str(key): np.array(value) for key, value in found.items()}
        # A new one: only the state is saved, so only the state may decide the results.
        return cls(name, find_calibrator(name), state)

    @property
    def warning(self) -> str | None:
        return str(self.state["warning"]) if "warning" in self.state else None

    def __call__(self, predictions: Predictions) -> Predictions:
        result = self.calibrator.apply(self.state, given := _read_only(predictions))
        if not isinstance(result, Predictions) or np.shape(result.logits) != given.logits.shape:
            raise _fault(self.name, "`apply` must return Predictions with logits of the same shape")
        logits, temperature = np.asarray(result.logits), float(result.temperature)
        if not 0 < temperature < np.inf:
            raise _fault(self.name, f"`apply` returned a temperature of {temperature}")
        if logits is not given.logits:
            if not np.isfinite(top := logits.max(axis=1)).all():
                raise _fault(self.name, "`apply` returned logits that are NaN or infinite")
            of_predicted = logits[np.arange(len(top)), given.logits.argmax(axis=1)]
            if not self.calibrator.changes_class and (of_predicted < top).any():
                raise _fault(self.name, "it changed a predicted class, so set changes_class = True")
        return replace(predictions, logits=logits, kind=result.kind, temperature=temperature)


def _read_only(predictions: Predictions) -> Predictions:
    """Other rows are measured on the same array."""
    (logits := predictions.logits.view()).flags.writeable = False
    return replace(predictions, logits=logits)


def _is_no_array(value: Any) -> bool:
    try:
        return np.asarray(value).dtype.hasobject
    except ValueError:
        return True


def _fault(name: str, problem: str) -> CalibrantError:
    return CalibrantError(f"posthoc/calibrators/{name}.py: {problem}.")
