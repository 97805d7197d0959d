"""Energy (Liu et al., 2020): −logsumexp z."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State


class Energy(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        return -(scored.softmax.top + scored.softmax.log_total) if scored.has_scale else None
