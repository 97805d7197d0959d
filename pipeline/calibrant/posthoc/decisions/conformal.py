"""Prediction sets that hold the true class for a stated share of samples (split conformal).

A set has every class whose score is at most a threshold, which is a quantile of the true classes'
scores on held-out samples. The promise is an average over samples that are like those.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.io.storage.predictions import Predictions
from calibrant.messages import summarize_names
from calibrant.metrics.softmax import Floats, log_softmax, pieces
from calibrant.posthoc.decisions._promise import Flags, Outputs, Promise, just_below, percent

Labels = NDArray[np.int64]
HALVINGS = 20
# Each kind of set in the tables: its score, and whether each class has a threshold of its own.
KINDS = {"lac": ("lac", False), "aps": ("aps", False), "by_class": ("lac", True)}


def lac(probabilities: Floats, _: Floats) -> Floats:
    """1 − p (Sadinle, Lei and Wasserman, 2019), less its constant, which would round small p."""
    return -probabilities


def aps(probabilities: Floats, uniforms: Floats) -> Floats:
    """The mass down to each class, less a random share of its own (Romano et al., 2020)."""
    order, mass = np.argsort(-probabilities, axis=1, kind="stable"), np.empty_like(probabilities)
    np.put_along_axis(mass, order, np.take_along_axis(probabilities, order, 1).cumsum(1), 1)
    return mass - uniforms[:, None] * probabilities


SCORES = {"lac": lac, "aps": aps}


@dataclass(frozen=True)
class Sets(Promise):
    """`--sets`. It scores by `lac`, which is not random, so an input always gets the same set.

    `threshold` has each class's least probability. A class with enough samples has its own. The
    others, which `pooled` lists, share one.
    """

    pooled: tuple[int, ...] = ()

    def sentence(self, classes: Sequence[str]) -> str:
        text = f"On average at least {percent(self.share)} of its sets hold the true class"
        if not self.pooled:
            return f"{text}, whichever class that is."
        if len(self.pooled) == len(classes):
            return f"{text}. No class has enough samples for a promise of its own."
        rare = summarize_names([repr(classes[at]) for at in self.pooled])
        return f"{text}. That is so for each class with enough samples, which leaves out {rare}."

    def cases(self, classes: Sequence[str]) -> str:
        return "sets"

    def option(self, classes: Sequence[str]) -> str:
        return "--sets"

    def fitted(self, held_out: Outputs, answered: Flags) -> Self:
        labels, classes = held_out.known_labels, held_out.probabilities.shape[1]
        own = held_out.probabilities[np.arange(len(held_out)), labels]
        counts = np.bincount(labels, minlength=classes)
        is_pooled = np.array([_rank(count, self.share) > count for count in counts.tolist()])

        def least(scores: Floats) -> float:
            return just_below(max(0, -quantile(-scores, self.share)), scores)

        shared = least(own[is_pooled[labels]])
        found = [shared if is_pooled[at] else least(own[labels == at]) for at in range(classes)]
        return replace(self, threshold=found, pooled=tuple(np.flatnonzero(is_pooled).tolist()))

    def strictest(self, fits: Sequence[Self]) -> Self:
        least = np.min([each.threshold for each in fits], axis=0).tolist()
        pooled = sorted(set[int]().union(*(each.pooled for each in fits)))
        return replace(self, threshold=least, pooled=tuple(pooled))

    def allows(self, given: Outputs) -> Any:
        """Sets refuse no input."""
        return given.certainty >= 0

    def members(self, given: Outputs) -> Any:
        """Mark the classes in each input's set, as (N, K). It serves tensors too, as `allows`."""
        return given.probabilities >= self.threshold


def thresholds(
    own: Floats, labels: Labels, classes: int, coverage: float, by_class: bool
) -> Floats:
    """Return each class's threshold. `own` has each held-out sample's score for its label."""
    if not by_class:
        return np.full(classes, quantile(own, coverage))
    ends = np.bincount(labels, minlength=classes).cumsum()[:-1]
    return np.array([quantile(each, coverage) for each in np.split(own[labels.argsort()], ends)])


def measure_sets(test: Predictions, coverage: float) -> dict[str, dict[str, float]]:
    """Return the coverage and the size of each kind of prediction set, for a study's tables.

    They are means over random halvings of `test`: one half gives the thresholds, and the other is
    measured.
    """
    random, labels = np.random.RandomState(0), test.known_labels
    samples, classes = test.logits.shape
    uniforms = random.random(len(labels))
    # Both are (halvings, samples).
    fitting = np.array([random.permutation(samples) < samples // 2 for _ in range(HALVINGS)])
    measured = ~fitting
    of_class = np.bincount(labels, measured.sum(axis=0))

    def scores(name: str) -> Iterator[tuple[slice, Floats]]:
        for rows, z in pieces(test.logits):
            yield rows, SCORES[name](np.exp(log_softmax(z / test.temperature)), uniforms[rows])

    found = {}
    for kind, (name, by_class) in KINDS.items():
        own = np.empty(samples)
        for rows, piece in scores(name):
            own[rows] = piece[np.arange(len(piece)), labels[rows]]
        limits = np.array(
            [thresholds(own[half], labels[half], classes, coverage, by_class) for half in fitting]
        )
        covered = np.bincount(labels, ((own <= limits[:, labels]) & measured).sum(axis=0))
        members = 0
        for rows, piece in scores(name):
            sizes = (piece <= limits[:, None]).sum(axis=2)
            members += sizes[measured[:, rows]].sum()
        found[kind] = {
            "coverage": float(covered.sum() / measured.sum()),
            "size": float(members / measured.sum()),
            "worst_class": float((covered[of_class > 0] / of_class[of_class > 0]).min()),
        }
    return found


def quantile(scores: Floats, coverage: float) -> float:
    """The conformal quantile of the scores. It is infinite if they are too few for the coverage."""
    rank = _rank(len(scores), coverage)
    return float(np.partition(scores, rank - 1)[rank - 1]) if rank <= len(scores) else math.inf


def _rank(samples: int, coverage: float) -> int:
    return max(1, math.ceil(round((samples + 1) * coverage, 9)))
