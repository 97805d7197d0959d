"""Metrics that have one file each, found by name. Files that begin with `_` are helpers.

A file defines one subclass of `Metric`. Every row is measured by it on the test set, and
`evaluate.metric` may name it for the verdict.
"""

import math
import sys
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats, log_softmax
from calibrant.plugin_faults import wrong_result
from calibrant.plugins import find_class, plugin_names

__all__ = ["Metric", "Results"]
PLUGINS = __name__


class Results:
    """A model's calibrated results on N labelled samples. In a bootstrap, some of them repeat.

    The arrays are copies. `doubt` ranks as 1 − `confidence` does, also where that rounds to 0.
    """

    def __init__(self, scored: TopLabels, rows: NDArray[np.intp]) -> None:
        self._scored, self._rows = scored, rows
        self.confidence: Floats = scored.confidence[rows]
        self.doubt: Floats = scored.doubt[rows]
        self.correct: NDArray[np.bool_] = scored.correct[rows]
        self.predicted: NDArray[Any] = scored.predicted[rows]
        self.labels: NDArray[Any] = scored.labels[rows]

    @cached_property
    def log_probabilities(self) -> Floats:
        """(N, K). A file with only the top labels has none, and the metric is then undefined."""
        if not isinstance(self._scored, ScoredSet):
            raise _OnlyTopLabelsError
        logits = self._scored.predictions.logits[self._rows].astype(np.float64)
        return log_softmax(logits / self._scored.temperature)

    @cached_property
    def probabilities(self) -> Floats:
        return np.exp(self.log_probabilities)


class Metric:
    title = ""  # what tables call it; by default they use the file's name
    higher_is_better = False
    is_share = False  # whether it lies between 0 and 1, and can be shown in percent

    def value(self, results: Results) -> float | None:
        """The metric, or None where these results do not define it."""
        raise CalibrantError(f"{type(self).__name__} must define `value`.")


class _OnlyTopLabelsError(Exception):
    pass


def find_metric(name: str) -> Metric | None:
    # A bootstrap asks hundreds of times, and a module that is loaded spares listing the folder.
    if f"{PLUGINS}.{name}" not in sys.modules and name not in plugin_names(PLUGINS):
        return None
    metric: Metric = find_class(PLUGINS, name, Metric)()
    return metric


def measured(
    metric: Metric, scored: TopLabels, rows: NDArray[np.intp] | None = None
) -> float | None:
    """The metric on a set, or on these rows of it. A value that is not finite is undefined."""
    try:
        value = metric.value(Results(scored, np.arange(len(scored)) if rows is None else rows))
    except _OnlyTopLabelsError:
        return None
    if value is not None and not isinstance(value, Real):
        raise wrong_result(metric.value, "one number", value)
    return float(value) if value is not None and math.isfinite(value) else None
