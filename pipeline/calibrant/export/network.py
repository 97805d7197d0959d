"""The fitted models of an export: from samples to raw predictions.

Solved models of a table need no torch, and are handled here. All others are a `TorchNetwork`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from calibrant.export.description import Description
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.posthoc.ensemble import pool
from calibrant.training.prediction_files import AnyPredictor

if TYPE_CHECKING:
    from calibrant.training.pretrained.frozen import FrozenBackbone


class Network:
    """One model, or an ensemble's. `has_drawn` says whether predicting has used random numbers."""

    frozen: "FrozenBackbone | None" = None
    has_drawn = False

    def __init__(self, members: Sequence[AnyPredictor], described: Description) -> None:
        self.members, self.record = members, members[0].record
        self.factors = [member.factor for member in described.members]

    def predictor(self, with_features: bool, draw: int = 0) -> Callable[[Samples], Predictions]:
        """Return a function that predicts the pieces of one set, in turn.

        Another `draw` gives a method that samples other random numbers.
        """

        def predict(samples: Samples) -> Predictions:
            first, *others = self.members
            return pooled([first(samples, with_features), *(each(samples) for each in others)])

        return predict


def pooled(members: list[Predictions]) -> Predictions:
    """The members' predictions as one. An ensemble's features are those of its first member."""
    if len(members) == 1:
        return members[0]
    return replace(pool(members), features=members[0].features)
