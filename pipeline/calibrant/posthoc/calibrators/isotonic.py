"""Isotonic regression (Zadrozny and Elkan, 2002): the best rising map of P(class 1).

It is linear between its steps, and stays 1/(2n + 2) away from 0 and 1, for n samples.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression
from scipy.special import expit

from calibrant.metrics.softmax import Floats
from calibrant.posthoc.calibrators import Calibrator, Predictions, State
from calibrant.posthoc.onnx_form import TensorPredictions, TensorState


class Isotonic(Calibrator):
    title = "isotonic regression"
    most_classes = 2
    takes_top_labels = True

    def fit(self, validation: Predictions) -> dict[str, ArrayLike]:
        given, group, sizes = np.unique(
            _chance(validation), return_inverse=True, return_counts=True
        )
        steps = isotonic_regression(
            np.bincount(group, validation.known_labels) / sizes, weights=sizes
        )
        ends = np.union1d(steps.blocks[:-1], steps.blocks[1:] - 1)
        return {"given": given[ends], "found": steps.x[ends], "least": 1 / (2 * len(group) + 2)}

    def apply(self, state: State, predictions: Predictions) -> Predictions:
        found = np.interp(_chance(predictions), state["given"], state["found"])
        found = found.clip(state["least"], 1 - state["least"])
        logits = np.log(np.column_stack([1 - found, found]))
        return replace(predictions, logits=logits, kind="log_probabilities")

    def apply_in_onnx(
        self, state: TensorState, predictions: TensorPredictions
    ) -> TensorPredictions:
        import torch

        chance, given, steps = predictions.logits.softmax(1)[:, 1], state["given"], state["found"]
        # ONNX cannot interpolate. So add to the first value the part of each rise that is climbed.
        found = 0 * chance + steps[0]
        if len(given) > 1:
            climbed = ((chance[:, None] - given[:-1]) / (given[1:] - given[:-1])).clamp(0, 1)
            found = found + (climbed * (steps[1:] - steps[:-1])).sum(1)
        found = found.maximum(state["least"]).minimum(1 - state["least"])
        logits = torch.stack([1 - found, found], dim=1).log()
        return replace(predictions, logits=logits, kind="log_probabilities")


def _chance(predictions: Predictions) -> Floats:
    """P(class 1), rounded so that equal probabilities still tie after a trip through logits."""
    return np.asarray(expit(np.diff(predictions.logits.astype(np.float64))[:, 0])).round(14)
