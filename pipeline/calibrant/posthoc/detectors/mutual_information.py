"""How much passes or members disagree (Smith and Gal, 2018): H(mean p) − mean H(p)."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State


class MutualInformation(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        information = scored.predictions.mutual_information
        return None if information is None else information.astype(float)
