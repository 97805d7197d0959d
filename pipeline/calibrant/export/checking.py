"""Loading a new export as its user will, and holding it to the study's own predictions."""

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.export.folder import PREDICTIONS, Description
from calibrant.export.model import ExportedModel
from calibrant.export.own_code import edits_left_behind
from calibrant.export.scoring import Scorer
from calibrant.export.study_sets import StudySets
from calibrant.metrics.scored_set import TopLabels
from calibrant.metrics.softmax import Floats, log_softmax
from calibrant.storage.predictions import Predictions

MOST_SAMPLES = 32
TOLERANCE = 2e-3  # of a log-probability, in the mean. Devices round differently
LEAST_LOG = -30.0
TIMES_ITS_NOISE = 4


def check_export(sets: StudySets, scorer: Scorer) -> Description:
    """Returns on how many test samples its network was checked, and whether it samples."""
    model = ExportedModel(sets.folder, None, trust_code=True)
    saved = sets.raw("test")
    rows = spread_rows(len(saved.logits))
    saved = found = saved.take(rows)
    is_run = PREDICTIONS not in sets.described and sets.has_samples("test")
    if is_run:
        samples = sets.samples("test")
        if len(samples) <= rows[-1]:
            raise _differs(sets, "its test set has another size")
        found = model._network.predictor(scorer.needs_features)(samples := samples.take(rows))
        if not (gap := _gap(found, saved)) <= TOLERANCE:
            # A method that samples differs from itself too.
            noise = _gap(found, model._network.predictor(False, draw=1)(samples))
            if not gap <= TIMES_ITS_NOISE * noise:
                raise _differs(sets, f"its log-probabilities are {gap:.3g} off, in the mean")
    if is_run or not scorer.needs_features:
        require_same(model._scorer, scorer, found)
    return {
        "checked_on": len(rows) if is_run or PREDICTIONS in sets.described else 0,
        "is_random": model._network.has_drawn if is_run else True,
    }


def require_same(loaded: Scorer, fitted: Scorer, raw: Predictions | TopLabels) -> None:
    for ours, theirs in zip(vars(loaded(raw)).values(), vars(fitted(raw)).values(), strict=True):
        if ours is not None and not np.allclose(ours, theirs):
            raise CalibrantError("once saved, the calibrator or the detector gives other results.")


def spread_rows(samples: int) -> NDArray[np.intp]:
    """From all over a set, which may be sorted by class."""
    return np.linspace(0, samples - 1, min(samples, MOST_SAMPLES)).astype(np.intp)


def _gap(first: Predictions, second: Predictions) -> float:
    def logs(each: Predictions) -> Floats:
        return log_softmax(each.logits).clip(LEAST_LOG)

    return float(np.abs(logs(first) - logs(second)).mean())


def _differs(sets: StudySets, how: str) -> CalibrantError:
    cause = "If the data or the model changed since the study ran, run `dvc repro`."
    if edited := edits_left_behind(sets.root, sets.model.run):
        cause = f"An export cannot hold your edits of {', '.join(edited)}."
    return CalibrantError(
        f"the export does not repeat the study's test predictions: {how}. {cause}"
    )
