"""One model's predictions on one set, at one temperature, with each sample's scores."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from calibrant.metrics.softmax import (
    Floats,
    entropy,
    log_entropy,
    log_odds_against_top,
    log_softmax,
    logsumexp,
)
from calibrant.storage.predictions import Predictions


class ScoredSet:
    def __init__(self, predictions: Predictions, temperature: float = 1.0) -> None:
        self.predictions = predictions
        self.has_scale = predictions.kind == "logits"
        self.logits = predictions.logits.astype(np.float64) / temperature
        self.log_probabilities = log_softmax(self.logits)

    @cached_property
    def confidence(self) -> Floats:
        top: Floats = np.exp(self.log_probabilities.max(axis=1))
        # Rounding must not take a uniform prediction below 1/K, which may be a threshold.
        return np.maximum(top, 1 / self.logits.shape[1])

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        predicted = self.predictions.logits.argmax(axis=1)
        return np.equal(predicted, self.predictions.known_labels)

    @cached_property
    def entropy(self) -> Floats:
        return entropy(self.log_probabilities)

    @cached_property
    def ood_scores(self) -> dict[str, Floats]:
        """Every score that is defined for this kind of prediction; higher is more uncertain.

        Scores are only ever ranked, so each is in a form that cannot saturate: entropy as its
        logarithm, maximum probability as log-odds, and Dempster-Shafer,
        sigmoid(log K − logsumexp z), without its sigmoid.
        """
        scores = {
            "entropy": log_entropy(self.log_probabilities),
            "max_probability": log_odds_against_top(self.logits),
        }
        if self.has_scale:
            scores["energy"] = -logsumexp(self.logits)
            scores["max_logit"] = -self.logits.max(axis=1)
            scores["dempster_shafer"] = np.log(self.logits.shape[1]) + scores["energy"]
        if self.predictions.kind == "log_kernels":
            scores["max_kernel"] = -self.logits.max(axis=1)
        if self.predictions.variance is not None:
            scores["variance"] = self.predictions.variance.astype(np.float64)
        if self.predictions.mutual_information is not None:
            scores["mutual_information"] = self.predictions.mutual_information.astype(np.float64)
        return scores
