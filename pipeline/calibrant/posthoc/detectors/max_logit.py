"""The largest logit (Hendrycks et al., 2022): −max z."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State


class MaxLogit(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        return -scored.softmax.top if scored.has_scale else None
