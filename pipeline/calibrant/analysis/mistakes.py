"""Collects what a row gets wrong: the classes that it confuses, and its most confident mistakes."""

from collections import Counter

import numpy as np

from calibrant.analysis.resampling import Indices
from calibrant.analysis.results import Confusion, Mistake
from calibrant.io.storage.top_labels import TopLabels

MOST_CONFUSIONS = 10
MOST_MISTAKES = 12


class Mistakes:
    """Confusions are averaged over the row's models. Single mistakes are the first model's."""

    def __init__(self, models: int) -> None:
        self._models = models
        self._pairs: Counter[tuple[int, int]] = Counter()
        self._confident: list[tuple[float, int, Mistake]] = []

    def add(self, test: TopLabels, positions: Indices | None, is_first_model: bool) -> None:
        """Adds one model. If `test` is a part of the test set, `positions` says where its samples
        lie.
        """
        wrong = np.flatnonzero(~test.correct)
        self._pairs.update(
            zip(test.labels[wrong].tolist(), test.predicted[wrong].tolist(), strict=True)
        )
        if not is_first_model:
            return
        order = wrong[np.argsort(test.doubt[wrong], kind="stable")[:MOST_MISTAKES]]
        for at in order.tolist():
            sample = at if positions is None else int(positions[at])
            classes = int(test.labels[at]), int(test.predicted[at])
            mistake = Mistake(sample, *classes, float(test.confidence[at]))
            self._confident.append((float(test.doubt[at]), sample, mistake))

    def confusions(self) -> list[Confusion]:
        commonest = self._pairs.most_common(MOST_CONFUSIONS)
        return [Confusion(*pair, count / self._models) for pair, count in commonest]

    def most_confident(self) -> list[Mistake]:
        return [mistake for *_, mistake in sorted(self._confident)[:MOST_MISTAKES]]
