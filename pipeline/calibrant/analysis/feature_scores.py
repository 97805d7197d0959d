"""Computes the OOD scores of the detectors that need a model's features, one model at a time.

Only the scores are kept. A fitted detector can be as large as the training set's features.
"""

from collections.abc import Sequence

from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.io.storage.layout import ood_set
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.detectors import find_detector
from calibrant.posthoc.mean_field import mean_field


def score_features(
    study: PredictedStudy, run: str, seed: int, factor: float | None, names: Sequence[str]
) -> dict[str, dict[str, Floats]]:
    """Fits those of the named detectors that need features, and returns their scores by set and
    name.
    """
    listed = {name: find_detector(name) for name in names}
    chosen = {
        name: each
        for name, each in listed.items()
        if each.needs_features and study.can_feed(run, seed, each.needs_head)
    }
    if not (chosen and study.ood):
        return {}
    train, validation = (
        mean_field(study.with_features(run, seed, name), factor) for name in ("train", "validation")
    )
    states = {name: each.fit(train, validation) for name, each in chosen.items()}
    found = {}
    for stem in ("test", *map(ood_set, study.ood)):
        scored = ScoredSet(mean_field(study.with_features(run, seed, stem), factor))
        scores = {name: chosen[name].checked_score(state, scored) for name, state in states.items()}
        found[stem] = {name: each for name, each in scores.items() if each is not None}
    return found
