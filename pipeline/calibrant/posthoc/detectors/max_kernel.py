"""The kernel to the nearest class (van Amersfoort et al., 2020): −max log K."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State


class MaxKernel(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        return -scored.softmax.top if scored.predictions.kind == "log_kernels" else None
