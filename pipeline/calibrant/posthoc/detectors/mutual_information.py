"""How much passes or members disagree (Smith and Gal, 2018): H(mean p) − mean H(p)."""

from calibrant.posthoc.detectors import Detector, Floats, ScoredSet, State
from calibrant.posthoc.onnx_form import Tensor, TensorPredictions, TensorState


class MutualInformation(Detector):
    def score(self, state: State, scored: ScoredSet) -> Floats | None:
        information = scored.predictions.mutual_information
        return None if information is None else information.astype(float)

    def score_in_onnx(self, state: TensorState, predictions: TensorPredictions) -> "Tensor | None":
        information = predictions.mutual_information
        return None if information is None else information.double()
