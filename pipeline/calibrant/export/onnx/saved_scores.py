"""The graph of an export without a network, whose input is a model's own scores."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from calibrant.export.description import Description
from calibrant.export.onnx.inputs import constant
from calibrant.export.onnx.module import Deciding
from calibrant.export.scoring import Scorer
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.top_labels import OUTCOMES, TopLabels
from calibrant.posthoc.decisions import Outputs, Rule
from calibrant.posthoc.onnx_form import LOG_OF_ZERO, TensorPredictions


class ServedScores(Deciding):
    def __init__(self, described: Description, scorer: Scorer, rule: Rule) -> None:
        super().__init__(scorer, rule)
        assert described.predictions is not None
        self._form, self._has_detector = described.predictions, bool(scorer.detector)
        self._has_one_score = takes_one_score(described)
        if self._form.has_top_labels:
            self.outputs.remove("probabilities")
        if tuple(described.classes) == OUTCOMES:
            self.outputs.remove("class_index")
        self.eval()

    def forward(self, *given: Tensor) -> tuple[Tensor, ...]:
        scores = given[0].double()
        is_a_chance = self._form.as_probabilities or self._form.has_top_labels
        if self._has_one_score:
            scores = torch.cat([1 - scores if is_a_chance else 0 * scores, scores], dim=1)
        logits = torch.maximum(scores.log() if is_a_chance else scores, constant(LOG_OF_ZERO))
        if self._form.kind != "top_labels":
            return self.decided(self.scorer(TensorPredictions(logits, self._form.kind, logits)))
        chances = self.scorer.probabilities(TensorPredictions(logits, "log_probabilities", logits))
        confidence, none = chances[:, 1], chances[:, :0]
        top = given[1] if len(given) > 1 else torch.zeros_like(confidence, dtype=torch.int64)
        doubt = -confidence if self._has_detector else None
        tensors: list[Any] = [top, confidence, confidence, none, doubt]
        return self.decided(Outputs(*tensors))


def takes_one_score(described: Description) -> bool:
    """Whether the input is one column: a confidence, or the score of the second of two classes."""
    form = described.predictions
    assert form is not None
    is_of_the_second = len(described.classes) == 2 and form.has_one_score
    return form.has_top_labels or (is_of_the_second and form.kind != "log_kernels")


def as_feed(raw: Predictions | TopLabels, described: Description) -> dict[str, NDArray[Any]]:
    """Turns predictions back into the numbers that the model's files hold."""
    if isinstance(raw, TopLabels):
        scores = {"scores": raw.confidence[:, None].astype(np.float32)}
        has_classes = tuple(described.classes) != OUTCOMES
        return scores | ({"top_class": raw.predicted.astype(np.int64)} if has_classes else {})
    assert described.predictions is not None
    numbers = raw.logits.astype(np.float32)
    if described.predictions.as_probabilities:
        numbers = np.exp(numbers)
    elif takes_one_score(described):
        numbers = numbers - numbers[:, :1]
    return {"scores": numbers[:, 1:] if takes_one_score(described) else numbers}
