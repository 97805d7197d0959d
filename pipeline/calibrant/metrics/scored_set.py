"""One model's predictions on one set, at one temperature, with each sample's scores."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from calibrant.metrics.softmax import Floats, Softmax, log_softmax
from calibrant.storage.predictions import Predictions


class TopLabels:
    """Each sample's predicted class and confidence, where nothing more was saved."""

    ood_score = "max_probability"

    def __init__(
        self,
        confidence: Floats,
        predicted: NDArray[np.intp],
        labels: NDArray[np.int64] | None,
        classes: int,
    ) -> None:
        self.confidence = confidence
        self.predicted = predicted
        self._labels = labels
        self.classes = classes

    def __len__(self) -> int:
        return len(self.confidence)

    @property
    def labels(self) -> NDArray[np.int64]:
        assert self._labels is not None, "an OOD set has no labels"
        return self._labels

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        return np.equal(self.predicted, self.labels)

    @cached_property
    def ood_scores(self) -> dict[str, Floats]:
        """Higher is more uncertain."""
        return {"max_probability": -self.confidence}


class ScoredSet(TopLabels):
    """It holds a few numbers for each sample, beside the predictions themselves."""

    def __init__(self, predictions: Predictions, temperature: float = 1.0) -> None:
        self.predictions = predictions
        self.temperature = temperature
        self.has_scale = predictions.kind == "logits"
        self.ood_score = predictions.ood_score
        self.softmax = Softmax.of(predictions.logits, temperature)
        classes = predictions.logits.shape[1]
        # Rounding must not take a uniform prediction below 1/K, which may be a threshold.
        confidence = np.maximum(np.exp(-self.softmax.log_total), 1 / classes)
        if predictions.kind == "log_probabilities":
            # Nor must the way through the logarithm take a saved 0.8 over the edge of its bin.
            confidence = confidence.round(14)
        super().__init__(confidence, predictions.logits.argmax(axis=1), predictions.labels, classes)

    @property
    def log_probabilities(self) -> Floats:
        """(N, K), made anew each time."""
        return log_softmax(self.predictions.logits.astype(np.float64) / self.temperature)

    @cached_property
    def losses(self) -> Floats:
        """−log of the label's probability."""
        of_label = self.predictions.logits[np.arange(len(self)), self.labels].astype(np.float64)
        losses: Floats = self.softmax.top - of_label / self.temperature + self.softmax.log_total
        return losses

    @cached_property
    def entropy(self) -> Floats:
        return np.exp(self.softmax.log_entropy)

    @cached_property
    def ood_scores(self) -> dict[str, Floats]:
        """Every score that is defined for this kind of prediction; higher is more uncertain.

        Scores are only ever ranked, so each is in a form that cannot saturate: entropy as its
        logarithm, maximum probability as log-odds, and Dempster-Shafer,
        sigmoid(log K − logsumexp z), without its sigmoid.
        """
        softmax = self.softmax
        scores = {"entropy": softmax.log_entropy, "max_probability": softmax.log_odds}
        if self.has_scale:
            scores["energy"] = -(softmax.top + softmax.log_total)
            scores["max_logit"] = -softmax.top
            scores["dempster_shafer"] = np.log(self.classes) + scores["energy"]
        if self.predictions.kind == "log_kernels":
            scores["max_kernel"] = -softmax.top
        if self.predictions.variance is not None:
            scores["variance"] = self.predictions.variance.astype(np.float64)
        if self.predictions.mutual_information is not None:
            scores["mutual_information"] = self.predictions.mutual_information.astype(np.float64)
        return scores
