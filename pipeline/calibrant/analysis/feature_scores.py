"""Computes the OOD scores of the detectors that need a model's features, one model at a time.

Only the scores are kept. A fitted detector can be as large as the training set's features.
"""

from collections.abc import Sequence

from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.io.storage.layout import ood_set
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.detectors import detectors
from calibrant.posthoc.mean_field import mean_field


def score_features(
    study: PredictedStudy, run: str, seed: int, factor: float | None, names: Sequence[str]
) -> dict[str, dict[str, Floats]]:
    """Fits those of the named detectors that need features, and returns their scores by set and
    name.
    """
    chosen = [name for name in names if detectors()[name].needs_features]
    if not (chosen and study.ood and study.has_set(run, "train")):
        return {}
    train, validation = (
        mean_field(study.with_features(run, seed, name), factor) for name in ("train", "validation")
    )
    states = {name: detectors()[name].fit(train, validation) for name in chosen}
    found = {}
    for stem in ("test", *map(ood_set, study.ood)):
        scored = ScoredSet(mean_field(study.with_features(run, seed, stem), factor))
        scores = {
            name: detectors()[name].checked_score(state, scored) for name, state in states.items()
        }
        found[stem] = {name: each for name, each in scores.items() if each is not None}
    return found
