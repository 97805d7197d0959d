"""Dempster-Shafer uncertainty (Sensoy et al., 2018): K/(K + Σ exp z), as its log-odds."""

import numpy as np

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State


class DempsterShafer(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        log_evidence = scored.softmax.top + scored.softmax.log_total
        return np.log(scored.classes) - log_evidence if scored.has_scale else None
