"""Predictions of which only the top class and its confidence were saved.

Many evaluations keep no more than that. Fewer metrics are defined for them than for logits.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
# Some files say only whether each answer is right, and name no class. So that models can still be
# compared, each true label is then the first of these, and the predicted one is the outcome.
OUTCOMES = ("right answer", "wrong answer")


class TopLabels:
    """Each sample's predicted class and confidence, where nothing more was saved.

    `ood_scores` has each detector's scores, and `ood_score` names the one that tables show.
    """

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
        self.true = labels
        self.classes = classes
        self.ood_scores: dict[str, Floats] = {}

    def __len__(self) -> int:
        return len(self.confidence)

    @property
    def labels(self) -> NDArray[np.int64]:
        assert self.true is not None, "an OOD set has no labels"
        return self.true

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        return np.equal(self.predicted, self.labels)

    @property
    def doubt(self) -> Floats:
        """A score that is higher where the confidence is lower."""
        return -self.confidence
