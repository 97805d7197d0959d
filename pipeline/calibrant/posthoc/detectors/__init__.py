"""Detectors of out-of-distribution (OOD) inputs: one file each, and every file is used.

Scores are only ever ranked, so each comes in a form that cannot saturate.
"""

import pkgutil
from functools import cache

from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import ScoredSet, TopLabels
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.calibrators import Fitted
from calibrant.runtime.messages import nearest
from calibrant.runtime.plugins import find_class
from calibrant.storage.predictions import Predictions


class Detector:
    def score(self, scored: ScoredSet) -> Floats | None:
        """Higher for a less familiar sample. None where these predictions do not define it."""
        raise NotImplementedError


@cache
def detectors() -> dict[str, Detector]:
    names = (each.name for each in pkgutil.iter_modules(__path__) if each.name[0].islower())
    return {name: find_class(__name__, name, Detector)() for name in names}


def with_ood_scores(raw: Predictions | TopLabels, fitted: Fitted | None = None) -> TopLabels:
    """The set after its calibrator, with every score that is defined for it."""
    if isinstance(raw, TopLabels):
        raw.ood_scores = {raw.ood_score: raw.doubt}
        return raw
    scored = ScoredSet(fitted(raw) if fitted else raw)
    for name, detector in detectors().items():
        scores = detector.score(scored)
        if scores is None and fitted and name == raw.ood_score:
            # The calibrator has dropped what the method's own score reads.
            scores = detector.score(ScoredSet(raw))
        if scores is not None:
            scored.ood_scores[name] = scores
    if raw.ood_score not in scored.ood_scores:
        raise CalibrantError(
            f"a method's `predict` gives the ood_score '{raw.ood_score}', which its output does "
            f"not define. {nearest(raw.ood_score, scored.ood_scores)}"
        )
    return scored
