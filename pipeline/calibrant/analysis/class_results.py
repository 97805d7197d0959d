"""Averages each class's recall, precision and curves over a row's models, for a few classes."""

from collections import defaultdict
from statistics import fmean

import numpy as np

from calibrant.analysis.results import ClassResult
from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.by_class import MOST_CLASSES, class_metrics, class_scores, curves
from calibrant.metrics.softmax import Floats

DECIMALS = 4  # of the points of a curve


class ClassResults:
    def __init__(self, models: int) -> None:
        self._models = models
        self._metrics: dict[int, list[dict[str, float | None]]] = defaultdict(list)
        self._curves: dict[int, list[tuple[Floats, Floats]]] = defaultdict(list)

    def add(self, test: TopLabels) -> None:
        """Adds one model's predictions on the test set, or on a part of it."""
        if test.classes > MOST_CLASSES:
            return
        for label in range(test.classes):
            found = class_metrics(test, label)
            self._metrics[label].append(found)
            scores = class_scores(test, label)
            if scores is not None and found["auroc"] is not None:
                self._curves[label].append(curves(scores, test.labels == label))

    def results(self) -> list[ClassResult]:
        """An entry for each class, or none if there are too many."""
        return [self._of_class(label) for label in self._metrics]

    def _of_class(self, label: int) -> ClassResult:
        def known(name: str) -> list[float]:
            return [value for each in self._metrics[label] if (value := each[name]) is not None]

        def mean(name: str) -> float | None:
            return fmean(known(name)) if known(name) else None

        roc, precisions = [], []
        if self._curves[label]:
            roc, precisions = np.mean(self._curves[label], axis=0).round(DECIMALS).tolist()
        return ClassResult(
            samples=round(sum(known("samples")) / self._models),
            recall=mean("recall"),
            precision=mean("precision"),
            auroc=mean("auroc"),
            aupr=mean("aupr"),
            roc=roc,
            precision_by_recall=precisions,
        )
