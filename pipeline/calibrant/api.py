"""The public functions. Only `load_export` imports torch; the layers are in `calibrant.nn`.

`logits` is (N, K) and `labels` is (N,) class indices. For probabilities, pass their logarithms.
"""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.data.groups import groups_of
from calibrant.errors import CalibrantError, DamagedFileError
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.summary import all_metrics, classification_metrics
from calibrant.posthoc.calibrators import Fitted, State, find_calibrator, require_calibrator
from calibrant.posthoc.decisions import Outputs, _certifying, conformal
from calibrant.posthoc.decisions._asked import EACH, Promises
from calibrant.posthoc.decisions._held_out import HeldOut, Marks
from calibrant.posthoc.decisions._repeats import repeated_samples
from calibrant.posthoc.decisions._rule import Rule
from calibrant.posthoc.decisions._walks import Walks
from calibrant.posthoc.detectors import detectors, with_ood_scores
from calibrant.storage.files import read_arrays, write_arrays
from calibrant.storage.predictions import Predictions

if TYPE_CHECKING:
    from calibrant.export.model import ExportedModel
    from calibrant.posthoc.detectors._features import FeatureDetector

__all__ = [
    "CalibrantError",
    "certify",
    "conformal_sets",
    "fit_calibrator",
    "fit_detector",
    "fit_temperature",
    "full_metrics",
    "guaranteed_threshold",
    "load_calibrator",
    "load_export",
    "metrics",
    "probabilities",
]
ROUNDING = 0.03  # of a row of probabilities' sum
ROWS_LOOKED_AT = 1000
AS_LOGITS = (
    "each row of `logits` sums to 1, as probabilities do, so the results are likely wrong. Pass "
    "numpy.log(probabilities)."
)


def metrics(
    logits: ArrayLike, labels: ArrayLike, *, temperature: float = 1.0, bins: int = 15
) -> dict[str, Any]:
    """accuracy, nll, brier, ece, mce, ecd and logit_norm, from one pass over the logits."""
    scored = ScoredSet(_scaled(logits, _array(labels), temperature))
    return classification_metrics(scored, _checked_bins(bins))


def full_metrics(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    ood: Mapping[str, ArrayLike] | None = None,
    temperature: float = 1.0,
    bins: int = 15,
) -> dict[str, Any]:
    """All that `calibrant audit --json` prints. `ood` maps each OOD set's name to its logits."""
    test = with_ood_scores(_scaled(logits, _array(labels), temperature))
    if not isinstance(ood, Mapping | None):
        raise CalibrantError("ood maps names to logits, as in ood={'svhn': logits}.")
    outside = {
        name: with_ood_scores(_scaled(each, None, temperature))
        for name, each in (ood or {}).items()
    }
    for name, each in outside.items():
        if each.classes != test.classes:
            raise CalibrantError(f"{name} has {each.classes} classes, and logits {test.classes}.")
    return all_metrics(test, outside, _checked_bins(bins))


def fit_temperature(logits: ArrayLike, labels: ArrayLike) -> float:
    """The T in [0.01, 100] with the lowest NLL. It warns where the value should not be trusted."""
    return float(_fit(_checked(logits, _array(labels)), "ts").state["temperature"])


class FittedCalibrator:
    """What `fit_calibrator` and `load_calibrator` return."""

    def __init__(self, fitted: Fitted, classes: int) -> None:
        self._fitted, self.name, self.classes = fitted, fitted.name, classes

    def probabilities(self, logits: ArrayLike) -> NDArray[np.float64]:
        given = _checked(logits, None)
        if (classes := given.logits.shape[1]) != self.classes:
            raise CalibrantError(f"logits has {classes} classes, and the fit had {self.classes}.")
        return np.exp(ScoredSet(self._fitted(given)).log_probabilities)

    def save(self, path: str | os.PathLike[str]) -> None:
        state = {f"state/{key}": value for key, value in self._fitted.state.items()}
        write_arrays(Path(path), {"calibrator": self.name, "classes": self.classes, **state})


def fit_calibrator(logits: ArrayLike, labels: ArrayLike, *, name: str = "ts") -> FittedCalibrator:
    """Fit it on samples that the model did not train on. It warns of a fit that means little."""
    validation = _checked(logits, _array(labels))
    require_calibrator(name, classes := validation.logits.shape[1], "logits")
    return FittedCalibrator(_fit(validation, name), classes)


def load_calibrator(path: str | os.PathLike[str]) -> FittedCalibrator:
    """What `save` wrote. The file holds numbers only, and no code."""
    try:
        saved = read_arrays(Path(path))
        name, classes = saved.pop("calibrator"), saved.pop("classes")
    except (DamagedFileError, KeyError) as error:
        problem = "is no saved calibrator, or is damaged" if Path(path).exists() else "is missing"
        raise CalibrantError(f"{path} {problem}.") from error
    require_calibrator(name, classes, str(path))
    state = {key.removeprefix("state/"): np.asarray(value) for key, value in saved.items()}
    return FittedCalibrator(Fitted(name, find_calibrator(name), state), classes)


class FittedDetector:
    """What `fit_detector` returns."""

    def __init__(self, detector: "FeatureDetector", state: State, width: int) -> None:
        self._detector, self._state, self._width = detector, state, width

    def score(self, features: ArrayLike) -> NDArray[np.float64]:
        """Higher for a less familiar sample."""
        if (width := (values := _features(features)).shape[1]) != self._width:
            raise CalibrantError(f"features has {width} columns, and the fit had {self._width}.")
        return self._detector.score_features(self._state, values)


def fit_detector(name: str, features: ArrayLike, labels: ArrayLike) -> FittedDetector:
    """Fit it on training samples. `features` is (N, D): what the model's last layer reads."""
    from calibrant.posthoc.detectors._features import FeatureDetector

    known = {k: each for k, each in detectors().items() if isinstance(each, FeatureDetector)}
    if name not in known:
        raise CalibrantError(f"name must be one of {', '.join(known)}, not {name!r}.")
    values, targets = _features(features), _array(labels)
    if targets.shape != values.shape[:1]:
        raise CalibrantError(f"labels must be {len(values)} classes, not of shape {targets.shape}.")
    return FittedDetector(known[name], known[name].fit_features(values, targets), values.shape[1])


def conformal_sets(
    held_out_probabilities: ArrayLike,
    labels: ArrayLike,
    probabilities: ArrayLike,
    *,
    coverage: float = 0.9,
    score: str = "lac",
    by_class: bool = False,
    seed: int = 0,
) -> NDArray[np.bool_]:
    """Which classes are in each sample's set. On average, `coverage` of them hold the true one."""
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise CalibrantError(f"coverage must be between 0 and 1, not {coverage!r}.")
    if score not in conformal.SCORES:
        raise CalibrantError(f"score must be 'lac' or 'aps', not {score!r}.")
    held_out = _distributions(held_out_probabilities, "held_out_probabilities")
    targets = _checked(held_out, _array(labels), "held_out_probabilities").known_labels
    new, classes = _distributions(probabilities, "probabilities"), held_out.shape[1]
    if new.shape[1] != classes:
        raise CalibrantError(f"probabilities has {new.shape[1]} classes, and held-out {classes}.")
    random, scores = np.random.default_rng(seed), conformal.SCORES[score]
    own = scores(held_out, random.random(len(targets)))[np.arange(len(targets)), targets]
    limits = conformal.thresholds(own, targets, classes, coverage, by_class)
    return scores(new, random.random(len(new))) <= limits


def guaranteed_threshold(
    confidence: ArrayLike, correct: ArrayLike, *, accuracy: float, risk: float = 0.05
) -> float:
    """Answers with at least this confidence reach the accuracy, but for the risk.

    Give samples that nothing was fitted or chosen on. If they cannot support the accuracy, the
    error says what they can.
    """
    for name, share in (("accuracy", accuracy), ("risk", risk)):
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise CalibrantError(f"{name} must be between 0 and 1, not {share!r}.")
    values, hits = _array(confidence), _array(correct)
    if values.ndim != 1 or not values.size or values.dtype.kind not in "iuf":
        raise CalibrantError(
            f"confidence must be one number for each sample, not {values.dtype} of shape "
            f"{values.shape}."
        )
    if (broken := ~np.isfinite(values)).any():
        raise CalibrantError(f"confidence, row {broken.argmax()}: the value is NaN or infinite.")
    if (
        hits.shape != values.shape
        or hits.dtype.kind not in "biuf"
        or not np.isin(hits, (0, 1)).all()
    ):
        raise CalibrantError(f"correct must be {len(values)} values that are true or false.")
    return Walks(float(accuracy), float(risk), float(risk)).threshold(
        values.astype(float), hits == 1
    )


class CertifiedRule:
    """What `certify` returns. `promises` has its promises in words."""

    def __init__(self, rule: Rule, classes: list[str]) -> None:
        self._rule, self.classes = rule, classes
        self.promises = [each.sentence(classes) for each in rule.promises]

    def answers(self, probabilities: ArrayLike) -> NDArray[np.bool_]:
        """Which samples may be answered with their likeliest class."""
        return self._rule.answers(self._outputs(probabilities))

    def sets(self, probabilities: ArrayLike) -> NDArray[np.bool_]:
        """Which classes are in each sample's set."""
        if (found := self._rule.sets(self._outputs(probabilities))) is None:
            raise CalibrantError("this rule has no sets. Pass `sets` to `certify`.")
        return found

    def _outputs(self, probabilities: ArrayLike) -> Outputs:
        found = _as_outputs(probabilities)
        if (width := found.probabilities.shape[1]) != len(self.classes):
            raise CalibrantError(
                f"probabilities has {width} classes, and the rule {len(self.classes)}."
            )
        return found


def certify(
    probabilities: ArrayLike,
    labels: ArrayLike,
    *,
    guarantee: float | None = None,
    recall: float | Mapping[int | str, float] | None = None,
    precision: float | Mapping[int | str, float] | None = None,
    sets: float | None = None,
    risk: float | None = None,
    classes: Sequence[str] | None = None,
    groups: ArrayLike | None = None,
) -> CertifiedRule:
    """A rule that keeps these promises together. Each is as the option of `calibrant export`.

    Give samples that nothing was trained, fitted or chosen on. `recall` and `precision` take one
    share for each class, or a mapping from a class's index, or its name among `classes`, to a
    share. Only one sample of each of the `groups` certifies.
    """
    outputs = _as_outputs(probabilities)
    targets = _checked(outputs.probabilities, _array(labels), "probabilities").known_labels
    width = outputs.probabilities.shape[1]
    names = [*map(str, range(width) if classes is None else classes)]
    if len(set(names)) != width:
        raise CalibrantError(f"classes must be {width} different names, not {len(set(names))}.")
    asked = Promises(guarantee, risk, None, sets, _shares(recall, names), _shares(precision, names))
    if not asked:
        raise CalibrantError("certify needs guarantee, recall, precision or sets.")
    outputs = replace(outputs, labels=targets)
    way_out = "If they are different samples, pass groups=range(len(labels))."
    if groups is None:
        repeats = repeated_samples(outputs)
        marks = Marks() if repeats is None else Marks({}, repeats, "scores and label", way_out)
    else:
        if (members := _array(groups)).shape != targets.shape:
            raise CalibrantError(
                f"groups must be {len(targets)} values, not of shape {members.shape}."
            )
        marks = Marks(groups=groups_of(members.tolist()))
    held_out = HeldOut(outputs, "the arrays", marks=marks)
    return CertifiedRule(_certifying.certify(asked, held_out, names)[0], names)


def probabilities(logits: ArrayLike, *, temperature: float = 1.0) -> NDArray[np.float64]:
    """softmax(logits / temperature)."""
    return np.exp(ScoredSet(_scaled(logits, None, temperature)).log_probabilities)


def load_export(
    folder: str | os.PathLike[str], *, device: str | None = None, trust_code: bool = False
) -> "ExportedModel":
    """The model that `calibrant export` wrote. `trust_code` lets its own method files run."""
    from calibrant.export.model import ExportedModel

    return ExportedModel(Path(folder), device, trust_code)


def _fit(validation: Predictions, name: str) -> Fitted:
    if (fitted := Fitted.on(validation, name)).warning:
        warnings.warn(fitted.warning, stacklevel=3)
    return fitted


def _as_outputs(probabilities: ArrayLike) -> Outputs:
    values = _array(probabilities)
    if values.ndim == 1 and values.dtype.kind in "iuf":
        # Of the second of two classes.
        values = np.column_stack([1 - values, values])
    chances = _distributions(values, "probabilities")
    confidence = chances.max(axis=1)
    return Outputs(chances.argmax(axis=1), confidence, confidence, chances)


def _shares(given: float | Mapping[int | str, float] | None, names: list[str]) -> dict[str, float]:
    """By the name of the class."""
    if not isinstance(given, Mapping):
        return {} if given is None else {EACH: given}
    by_index = dict[object, str](enumerate(names))
    for key in (each for each in given if str(each) in names and each in by_index):
        if by_index[key] != str(key):
            raise CalibrantError(
                f"{key} is both a class's name and another's index. Give the name as a text: "
                f"{str(key)!r} or {by_index[key]!r}."
            )
    return {by_index.get(key, str(key)): share for key, share in given.items()}


def _features(features: ArrayLike) -> NDArray[Any]:
    values = _array(features)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "iuf":
        raise CalibrantError(
            f"features must be numbers of shape (samples, width), not {values.dtype} of shape "
            f"{values.shape}."
        )
    if (broken := ~np.isfinite(values).all(axis=1)).any():
        raise CalibrantError(f"features, row {broken.argmax()}: a value is NaN or infinite.")
    return values


def _distributions(values: ArrayLike, name: str) -> NDArray[np.float64]:
    found = _checked(values, None, name).logits.astype(np.float64)
    if (wrong := (found.min(axis=1) < 0) | (abs(found.sum(axis=1) - 1) > ROUNDING)).any():
        raise CalibrantError(
            f"{name}, row {wrong.argmax()}: the values must be at least 0, and sum to 1. For "
            "logits, pass `probabilities(logits)`."
        )
    return found


def _scaled(logits: ArrayLike, labels: ArrayLike | None, temperature: float) -> Predictions:
    if not isinstance(temperature, Real) or not 0 < float(temperature) < np.inf:
        raise CalibrantError(f"temperature must be a positive number, not {temperature!r}.")
    return replace(_checked(logits, labels), temperature=float(temperature))


def _checked_bins(bins: int) -> int:
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= 10_000:
        raise CalibrantError(f"bins must be a whole number from 1 to 10,000, not {bins!r}.")
    return int(bins)


def _checked(logits: ArrayLike, labels: ArrayLike | None, name: str = "logits") -> Predictions:
    values = _array(logits)
    if values.ndim != 2 or not len(values) or values.shape[1] < 2 or values.dtype.kind not in "iuf":
        raise CalibrantError(
            f"{name} must be numbers of shape (samples, classes), not {values.dtype} of shape "
            f"{values.shape}."
        )
    if (broken := ~np.isfinite(values.max(axis=1))).any():
        raise CalibrantError(f"{name}, row {broken.argmax()}: a value is NaN or infinite.")
    some = values[:ROWS_LOOKED_AT]
    if name == "logits" and some.min() >= 0 and (abs(some.sum(axis=1) - 1) < 1e-3).all():
        warnings.warn(AS_LOGITS, stacklevel=4)
    if labels is None:
        return Predictions(values)
    targets = _array(labels)
    if targets.shape != values.shape[:1] or targets.dtype.kind not in "biuf":
        raise CalibrantError(
            f"labels must be {len(values)} class indices, not {targets.dtype} "
            f"of shape {targets.shape}."
        )
    if (wrong := ~np.isin(targets, np.arange(values.shape[1]))).any():
        raise CalibrantError(
            f"labels, row {wrong.argmax()}: {targets[wrong.argmax()]} is no index of "
            f"{values.shape[1]} classes."
        )
    return Predictions(values, labels=targets.astype(np.int64))


def _array(values: Any) -> NDArray[Any]:
    """A torch tensor may be on a GPU, in bfloat16 or part of a graph."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.itemsize < 4 else values
    try:
        return np.asarray(values)
    except ValueError as error:
        raise CalibrantError(
            "every row of the logits, or labels, must be of one length."
        ) from error
