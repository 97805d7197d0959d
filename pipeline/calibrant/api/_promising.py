"""The API's functions that make promises: prediction sets, thresholds and certified rules.

They check the caller's arrays, and then use the same code as `calibrant export`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.api._arrays import as_array, as_distributions, as_predictions
from calibrant.data.groups import groups_of
from calibrant.errors import CalibrantError
from calibrant.posthoc import decisions
from calibrant.posthoc.decisions import (
    EACH,
    FixedSequenceTests,
    HeldOut,
    Marks,
    Outputs,
    Promises,
    Rule,
    conformal,
    repeated_samples,
)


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
    held_out = as_distributions(held_out_probabilities, "held_out_probabilities")
    targets = as_predictions(held_out, as_array(labels), "held_out_probabilities").known_labels
    new, classes = as_distributions(probabilities, "probabilities"), held_out.shape[1]
    if new.shape[1] != classes:
        raise CalibrantError(f"probabilities has {new.shape[1]} classes, and held-out {classes}.")
    random, scores = np.random.default_rng(seed), conformal.SCORES[score]
    own = scores(held_out, random.random(len(targets)))[np.arange(len(targets)), targets]
    limits = conformal.thresholds(own, targets, classes, coverage, by_class)
    return scores(new, random.random(len(new))) <= limits


def guaranteed_threshold(
    confidence: ArrayLike, correct: ArrayLike, *, accuracy: float, risk: float = 0.05
) -> float:
    """Return the confidence from which on answers reach `accuracy`, except with chance `risk`.

    Give samples that nothing was fitted or chosen on. If they cannot support the accuracy, the
    error says what they can.
    """
    for name, share in (("accuracy", accuracy), ("risk", risk)):
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise CalibrantError(f"{name} must be between 0 and 1, not {share!r}.")
    values, hits = as_array(confidence), as_array(correct)
    if values.ndim != 1 or not values.size or values.dtype.kind not in "iuf":
        raise CalibrantError(
            f"confidence must be one number for each sample, not {values.dtype} of shape "
            f"{values.shape}."
        )
    broken = ~np.isfinite(values)
    if broken.any():
        raise CalibrantError(f"confidence, row {broken.argmax()}: the value is NaN or infinite.")
    if (
        hits.shape != values.shape
        or hits.dtype.kind not in "biuf"
        or not np.isin(hits, (0, 1)).all()
    ):
        raise CalibrantError(f"correct must be {len(values)} values that are true or false.")
    return FixedSequenceTests(float(accuracy), float(risk), float(risk)).threshold(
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
        found = self._rule.sets(self._outputs(probabilities))
        if found is None:
            raise CalibrantError("this rule has no sets. Pass `sets` to `certify`.")
        return found

    def _outputs(self, probabilities: ArrayLike) -> Outputs:
        found = _as_outputs(probabilities)
        width = found.probabilities.shape[1]
        if width != len(self.classes):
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
    targets = as_predictions(outputs.probabilities, as_array(labels), "probabilities").known_labels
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
        members = as_array(groups)
        if members.shape != targets.shape:
            raise CalibrantError(
                f"groups must be {len(targets)} values, not of shape {members.shape}."
            )
        marks = Marks(groups=groups_of(members.tolist()))
    held_out = HeldOut(outputs, "the arrays", marks=marks)
    return CertifiedRule(decisions.certify(asked, held_out, names)[0], names)


def _as_outputs(probabilities: ArrayLike) -> Outputs:
    values = as_array(probabilities)
    if values.ndim == 1 and values.dtype.kind in "iuf":
        # One number a sample is the probability of the second of two classes.
        values = np.column_stack([1 - values, values])
    chances = as_distributions(values, "probabilities")
    confidence = chances.max(axis=1)
    return Outputs(chances.argmax(axis=1), confidence, confidence, chances)


def _shares(given: float | Mapping[int | str, float] | None, names: list[str]) -> dict[str, float]:
    """Return the argument `recall` or `precision` as shares by the class's name."""
    if not isinstance(given, Mapping):
        return {} if given is None else {EACH: given}
    by_index = dict[object, str](enumerate(names))
    for key in given:
        if key in by_index and str(key) in names and by_index[key] != str(key):
            raise CalibrantError(
                f"{key} is both a class's name and another's index. Give the name as a text: "
                f"{str(key)!r} or {by_index[key]!r}."
            )
    return {by_index.get(key, str(key)): share for key, share in given.items()}
