"""Fisher's −Σ log p over `energy`, `rmds` and `knn`, for when the kind of OOD input is unknown.

Each p is the share of validation scores that are at least as high. Predictions without a logit
scale have no energy, and combine the other two.
"""

from typing import Any, ClassVar

import numpy as np

from calibrant.posthoc.detectors import Detector, Floats, Predictions, ScoredSet, State
from calibrant.posthoc.detectors.energy import Energy
from calibrant.posthoc.detectors.knn import NearestNeighbours
from calibrant.posthoc.detectors.rmds import RelativeMahalanobis


class Combined(Detector):
    needs_features = True
    parts: ClassVar[dict[str, Detector]] = {
        "energy": Energy(),
        "rmds": RelativeMahalanobis(),
        "knn": NearestNeighbours(),
    }

    def fit(self, train: Predictions, validation: Predictions) -> State:
        state, held_out = dict[str, Any](), ScoredSet(validation)
        for name, part in self.parts.items():
            if (scores := part.score(own := part.fit(train, validation), held_out)) is not None:
                state |= {f"{name}.{key}": value for key, value in own.items()}
                state[f"{name}.validation"] = np.sort(scores)
        return state

    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        total = np.zeros(len(scored))
        for name, part in self.parts.items():
            own = {k.partition(".")[2]: v for k, v in state.items() if k.startswith(f"{name}.")}
            if own and (scores := part.score(own, scored)) is not None:
                total += _surprise(scores, own["validation"])
        return total


def _surprise(scores: Floats, known: Floats) -> Floats:
    """−log p. Past either end of the known scores it goes on, and so keeps an order.

    Below them it falls by less than one rank. Far from the data, logits can grow without end, and
    their low energy must not outweigh the distances.
    """
    at_least = len(known) - np.searchsorted(known, scores)
    beyond = (scores - scores.clip(known[0], known[-1])) / (known.std() or 1)
    beyond = np.where(beyond < 0, beyond / (1 + np.abs(beyond)) / (1 + len(known)), beyond)
    return np.asarray(beyond - np.log((1 + at_least) / (1 + len(known))))
