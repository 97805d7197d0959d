"""The OOD scores that need a model's features. One model's features are in memory at a time.

The scores are kept and the detectors' states are not, since one holds the training features.
"""

from collections.abc import Sequence

from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.detectors import detectors
from calibrant.posthoc.mean_field import mean_field
from calibrant.storage.predictions import ood_set


def score_features(
    study: PredictedStudy, run: str, seed: int, factor: float | None, names: Sequence[str]
) -> dict[str, dict[str, Floats]]:
    """By set and detector."""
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
        scores = {name: detectors()[name].score(state, scored) for name, state in states.items()}
        found[stem] = {name: each for name, each in scores.items() if each is not None}
    return found
