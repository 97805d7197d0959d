"""Calibrators: one file each, found by name. Files that begin with `_` are helpers.

A file defines one subclass of `Calibrator`. Its name in `evaluate.calibrators` gives every row
of the results a calibrated row, named ROW+NAME.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import CalibrantError
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.top_labels import TopLabels
from calibrant.messages import nearest
from calibrant.metrics.softmax import log_softmax
from calibrant.plugin_faults import plugin_fault
from calibrant.plugins import find_class, plugin_names
from calibrant.posthoc.onnx_form import TensorPredictions, TensorState, defines_onnx_form

__all__ = ["Calibrator", "Predictions"]
State = Mapping[str, NDArray[Any]]


class Calibrator:
    title = ""  # what sentences call it; by default they use the file's name
    changes_class = True  # whether it can change which class is predicted
    most_classes: int | None = None
    takes_top_labels = False  # whether it also serves files that have the top label alone
    # With either, it gets `fit_on_features` in place of `fit`, and all predictions have `features`.
    needs_features = False
    needs_head = False  # whether it needs `train.head`, which only a linear last layer gives
    fits_validation = True  # If its fit ignores the validation set, it needs no cross-fitting.

    @property
    def reads_features(self) -> bool:
        return self.needs_features or self.needs_head

    def fit(self, validation: Predictions) -> Mapping[str, ArrayLike]:
        """Return the state: numbers or arrays, by name. A text named `warning` becomes a note."""
        return {}

    def fit_on_features(
        self, train: Predictions, validation: Predictions
    ) -> Mapping[str, ArrayLike]:
        """`fit`, with the training set too."""
        return self.fit(validation)

    def apply(self, state: State, predictions: Predictions) -> Predictions:
        """Return a copy with other `logits` or another `temperature`, using the state alone."""
        raise CalibrantError(f"{type(self).__name__} must define `apply`.")

    def apply_in_onnx(
        self, state: TensorState, predictions: TensorPredictions
    ) -> TensorPredictions:
        """`apply` on tensors, which divides by any temperature itself. Only `--onnx` needs it."""
        raise NotImplementedError

    @property
    def has_onnx_form(self) -> bool:
        return defines_onnx_form(self, "apply", Calibrator)


def calibrator_names() -> list[str]:
    return plugin_names(__name__)


def require_calibrator(name: str, classes: int | None, source: str) -> None:
    """Refuse a calibrator that does not exist, or that cannot take the classes of `source`.

    `classes` is their number, or None if `source` has top labels alone.
    """
    names = calibrator_names()
    if name not in names:
        raise CalibrantError(f"there is no calibrator {name!r}. {nearest(str(name), names)}")

    def suits(each: Calibrator) -> bool:
        if each.reads_features:
            return False
        if not classes:
            return each.takes_top_labels
        return not each.most_classes or classes <= each.most_classes

    found = find_calibrator(name)
    if not suits(found):
        problem = f"needs every class's logit or probability, and {source} has the top one only"
        if found.reads_features:
            problem = f"needs a model's training features, which a study has and {source} has not"
        elif classes:
            problem = f"takes {found.most_classes:,} classes at most, and {source} has {classes:,}"
        others = ", ".join(each for each in names if suits(find_calibrator(each)))
        raise CalibrantError(f"{found.title} {problem}. These calibrators suit: {others}.")


def find_calibrator(name: str) -> Calibrator:
    calibrator: Calibrator = find_class(__name__, name, Calibrator)()
    if (
        type(calibrator).fit_on_features is not Calibrator.fit_on_features
        and not calibrator.reads_features
    ):
        raise plugin_fault(calibrator.fit_on_features, "is called only with needs_features = True")
    calibrator.title = calibrator.title or f"the {name} calibration"
    return calibrator


@dataclass(frozen=True)
class Fitted:
    """A calibrator with its state. What a user's file returns is checked here."""

    name: str
    calibrator: Calibrator
    state: State

    @classmethod
    def on(
        cls, validation: Predictions | TopLabels, name: str, train: Predictions | None = None
    ) -> "Fitted":
        """`train` is for a calibrator that reads features."""
        calibrator, given = find_calibrator(name), _read_only(as_predictions(validation))
        fit: Any = calibrator.fit_on_features if calibrator.reads_features else calibrator.fit
        found = fit(train, given) if calibrator.reads_features else fit(given)
        require_arrays(fit, found)
        state = {str(key): np.array(value) for key, value in found.items()}
        # A fresh instance, since only the state is saved and so only it may decide the results.
        return cls(name, find_calibrator(name), state)

    @property
    def warning(self) -> str | None:
        return str(self.state["warning"]) if "warning" in self.state else None

    def __call__(self, predictions: Predictions) -> Predictions:
        given = _read_only(predictions)
        apply = self.calibrator.apply
        result = apply(self.state, given)
        if not isinstance(result, Predictions) or np.shape(result.logits) != given.logits.shape:
            raise plugin_fault(apply, "must return Predictions with logits of the same shape")
        logits, temperature = np.asarray(result.logits), float(result.temperature)
        if not 0 < temperature < np.inf:
            raise plugin_fault(apply, f"returned a temperature of {temperature}")
        if logits is not given.logits:
            top = logits.max(axis=1)
            if not np.isfinite(top).all():
                raise plugin_fault(apply, "returned logits that are NaN or infinite")
            of_predicted = logits[np.arange(len(top)), given.logits.argmax(axis=1)]
            if not self.calibrator.changes_class and (of_predicted < top).any():
                raise plugin_fault(apply, "changed a predicted class, so set changes_class = True")
        return replace(predictions, logits=logits, kind=result.kind, temperature=temperature)

    def of_top_labels(self, top: TopLabels) -> TopLabels:
        """Calibrate top labels: each keeps its predicted class, and gets a new confidence."""
        found = self(as_predictions(top))
        chance = np.exp(log_softmax(found.logits / found.temperature)[:, 1])
        return TopLabels(chance, top.predicted, top.true, top.classes)


def as_predictions(given: Predictions | TopLabels) -> Predictions:
    """Top labels become two classes: 0 is wrong, and 1 is right."""
    if isinstance(given, Predictions):
        return given
    with np.errstate(divide="ignore"):
        logits: NDArray[Any] = np.log(np.column_stack([1 - given.confidence, given.confidence]))
    labels = None if given.true is None else given.correct.astype(np.int64)
    return Predictions(logits, "log_probabilities", labels=labels)


def _read_only(predictions: Predictions) -> Predictions:
    """Keep a calibrator from changing the logits in place, since other rows share the array."""
    logits = predictions.logits.view()
    logits.flags.writeable = False
    return replace(predictions, logits=logits)


def require_arrays(fit: Callable[..., Any], state: Any) -> None:
    """Refuse a state from `fit` that could not be saved."""
    if not isinstance(state, Mapping) or any(map(_is_no_array, state.values())):
        raise plugin_fault(fit, "must return a dictionary of numbers or arrays")


def _is_no_array(value: Any) -> bool:
    try:
        return np.asarray(value).dtype.hasobject
    except ValueError:
        return True
