"""Loads a new export as its user will, and compares it with the study's own predictions.

Stale weights, or an edit of the library that the export cannot carry, would give other answers than
those that were certified. Such an export is refused before its folder appears.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.export.description import Description
from calibrant.export.folder import as_read_back
from calibrant.export.model import ExportedModel
from calibrant.export.scoring import Scorer
from calibrant.export.study_sets import StudySets
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.softmax import Floats, log_softmax

MOST_SAMPLES = 32
TOLERANCE = 2e-3  # of a log-probability, in the mean. Devices round differently
LEAST_LOG = -30.0
TIMES_ITS_NOISE = 4


def check_export(described: Description, sets: StudySets, scorer: Scorer) -> Description:
    """Return the description with the number of samples checked, and whether it is random."""
    model = ExportedModel(sets.folder, None, trust_code=True, described=as_read_back(described))
    saved = sets.raw("test")
    rows = spread_rows(len(saved.logits))
    saved = saved.take(rows)
    if described.predictions or not sets.has_samples("test"):
        if not scorer.needs_features:
            require_same(model._scorer, scorer, saved)
        return replace(described, checked_on=len(rows) if described.predictions else 0)
    samples = sets.samples("test")
    if len(samples) <= rows[-1]:
        raise _differs(sets, "its test set has another size")
    samples = samples.take(rows)
    found = model._network.predictor(scorer.needs_features)(samples)
    gap = _gap(found, saved)
    if not gap <= TOLERANCE:
        # A method that draws random numbers differs from itself too.
        noise = _gap(found, model._network.predictor(False, draw=1)(samples))
        if not gap <= TIMES_ITS_NOISE * noise:
            raise _differs(sets, f"its log-probabilities are {gap:.3g} off, in the mean")
    require_same(model._scorer, scorer, found)
    return replace(described, checked_on=len(rows), is_random=model._network.has_drawn)


def require_same(loaded: Scorer, fitted: Scorer, raw: Predictions | TopLabels) -> None:
    """Refuse a scorer that gives other outputs after saving and loading than before."""
    for ours, theirs in zip(vars(loaded(raw)).values(), vars(fitted(raw)).values(), strict=True):
        if ours is not None and not np.allclose(ours, theirs):
            raise CalibrantError("once saved, the calibrator or the detector gives other results.")


def spread_rows(samples: int) -> NDArray[np.intp]:
    """Pick a few rows from all over a set, since the set may be sorted by class."""
    return np.linspace(0, samples - 1, min(samples, MOST_SAMPLES)).astype(np.intp)


def _gap(first: Predictions, second: Predictions) -> float:
    def logs(each: Predictions) -> Floats:
        return log_softmax(each.logits).clip(LEAST_LOG)

    return float(np.abs(logs(first) - logs(second)).mean())


def _differs(sets: StudySets, how: str) -> CalibrantError:
    cause = "If the data or the model changed since the study ran, run `dvc repro`."
    return CalibrantError(
        f"the export does not repeat the study's test predictions: {how}. {cause}"
    )
