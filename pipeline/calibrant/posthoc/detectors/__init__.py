"""Detectors of out-of-distribution (OOD) inputs: one file each, found by name.

Those that read only the predictions always run. Those that need features are fitted in
`calibrate`, if `evaluate.detectors` names them.

Scores are only ever ranked, so each comes in a form that cannot saturate.
"""

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.top_labels import TopLabels
from calibrant.messages import nearest
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats
from calibrant.plugin_faults import plugin_fault, wrong_result
from calibrant.plugins import find_class, plugin_names
from calibrant.posthoc.calibrators import Fitted, State
from calibrant.posthoc.onnx_form import Tensor, TensorPredictions, TensorState, defines_onnx_form


class Detector:
    needs_features = False
    needs_head = False  # whether it needs `train.head`, which only a linear last layer gives

    def __init_subclass__(cls) -> None:
        cls.needs_features = cls.needs_features or cls.needs_head

    def fit(self, train: Predictions, validation: Predictions) -> State:
        """Return the state of a detector that needs features. Both sets have them, and labels."""
        return {}

    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        """Return a score that is higher for a less familiar sample.

        The result is None if these predictions do not define the score.
        """
        raise NotImplementedError

    def checked_score(self, state: State, scored: ScoredSet) -> Floats | None:
        """Return `score` in float64, or raise if a user's detector gives no number a sample."""
        scores = self.score(state, scored)
        if scores is None:
            return None
        if np.shape(scores) != (len(scored),):
            raise wrong_result(self.score, f"one score for each of {len(scored):,} samples", scores)
        if np.isnan(scores).any():
            raise plugin_fault(self.score, "returned a score that is NaN")
        return np.asarray(scores, dtype=np.float64)

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> "Tensor | None":
        """`score` on tensors. Only `--onnx` needs it."""
        raise NotImplementedError

    @property
    def has_onnx_form(self) -> bool:
        return defines_onnx_form(self, "score", Detector)


class OwnScore(Detector):
    """Stands for the score that a method computes itself, under the name that the method gives."""

    def __init__(self, name: str) -> None:
        self._name = name

    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        given = scored.predictions
        if given.own_score is None or given.ood_score != self._name:
            raise CalibrantError(f"there is no detector named '{self._name}'.")
        return given.own_score.astype(np.float64)

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> "Tensor | None":
        return None if predictions.own_score is None else predictions.own_score.double()


def find_detector(name: str) -> Detector:
    """The detector of this name. Any other name can only be that of a method's own score."""
    if name in plugin_names(__name__):
        found: Detector = find_class(__name__, name, Detector)()
        if type(found).fit is not Detector.fit and not found.needs_features:
            raise plugin_fault(found.fit, "is called only with needs_features = True")
        return found
    return OwnScore(name)


def detectors() -> dict[str, Detector]:
    return {name: find_detector(name) for name in plugin_names(__name__)}


def with_ood_scores(raw: Predictions | TopLabels, fitted: Fitted | None = None) -> TopLabels:
    """Calibrate a set of predictions, and add every OOD score that is defined for it."""
    if isinstance(raw, TopLabels):
        top = fitted.of_top_labels(raw) if fitted else raw
        # The confidence is all that there is to go by.
        top.ood_scores = {top.ood_score: top.doubt}
        return top
    scored = ScoredSet(fitted(raw) if fitted else raw)
    # Scores that need the logits' scale read it from before a calibrator that drops it.
    plain = ScoredSet(raw) if scored.predictions.kind != raw.kind else None
    scored.ood_scores |= raw.feature_scores or {}
    for name, detector in detectors().items():
        if detector.needs_features:
            continue
        scores = detector.checked_score({}, scored)
        if scores is None and plain:
            scores = detector.checked_score({}, plain)
        if scores is not None:
            scored.ood_scores[name] = scores
    if raw.own_score is not None:
        if raw.ood_score in plugin_names(__name__) or not raw.ood_score.isidentifier():
            raise CalibrantError(
                f"a method's `predict` gives an own_score under the name '{raw.ood_score}'. Set "
                "ood_score to a name that no detector has, of letters, digits and '_'."
            )
        scored.ood_scores[raw.ood_score] = raw.own_score.astype(np.float64)
    if raw.ood_score not in scored.ood_scores:
        raise CalibrantError(
            f"a method's `predict` gives the ood_score '{raw.ood_score}', which its output does "
            f"not define. {nearest(raw.ood_score, scored.ood_scores)}"
        )
    return scored
