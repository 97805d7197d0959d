"""One model's predictions on one set, with the numbers that the metrics need of each sample.

A `ScoredSet` is made from all the logits. Its base class `TopLabels` serves files that hold only
each sample's predicted class and confidence, for which fewer metrics are defined.
"""

from functools import cached_property

import numpy as np

from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.softmax import Floats, Softmax, log_softmax, top_classes


class ScoredSet(TopLabels):
    """Predictions with all their logits, and a few numbers for each sample. It copies nothing."""

    def __init__(self, predictions: Predictions) -> None:
        self.predictions = predictions
        self.temperature = predictions.temperature
        self.has_scale = predictions.kind == "logits"
        self.ood_score = predictions.ood_score
        self.softmax = Softmax.of(predictions.logits, self.temperature)
        classes = predictions.logits.shape[1]
        # Rounding must not take a uniform prediction below 1/K, which may be a threshold.
        confidence = np.maximum(np.exp(-self.softmax.log_total), 1 / classes)
        if predictions.kind == "log_probabilities":
            # Nor must the way through the logarithm take a saved 0.8 over the edge of its bin.
            confidence = confidence.round(14)
        super().__init__(confidence, top_classes(predictions.logits), predictions.labels, classes)

    @property
    def doubt(self) -> Floats:
        """The log-odds against the top class. They still rank where the confidence rounds to 1."""
        return self.softmax.log_odds

    @property
    def log_probabilities(self) -> Floats:
        """Every class's log-probability, (N, K). It is not cached, because it is large."""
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
