"""Computes one metric by its name in results.csv, on any selection of the samples.

A bootstrap needs this for the metrics that are no mean over samples, such as FPR95.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.calibration import Bins, classwise_ece, equal_mass_ece
from calibrant.metrics.detection import aupr, auroc, fpr95, nbaucc
from calibrant.metrics.plugins import find_metric, measured
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.selective import risks, share_answered
from calibrant.metrics.smooth_ece import smooth_ece
from calibrant.metrics.summary import classification_metrics

Rows = NDArray[np.intp]  # positions in a set, which may repeat
RANKINGS = {"auroc": auroc, "aupr": aupr, "fpr95": fpr95}


def of_labelled_set(metric: str, scored: TopLabels, rows: Rows, bins: int) -> float | None:
    """The metric on these rows, or None if it is undefined there."""
    if plugin := find_metric(metric):
        return measured(plugin, scored, rows)
    confidence, right, doubt = scored.confidence[rows], scored.correct[rows], scored.doubt[rows]
    match metric.split("."):
        case ["ece" | "mce" | "ecd" as error]:
            return float(getattr(Bins.of(confidence, right, bins), error)())
        case ["equal_mass_ece"]:
            return equal_mass_ece(confidence, right, bins)
        case ["smooth_ece"]:
            return smooth_ece(confidence, right)
        case ["aurc"]:
            return float(risks(doubt, right).mean())
        case ["answered_at", percent]:
            return share_answered(doubt, right, int(percent) / 100)
        case ["misclassification", "nbaucc"]:
            return nbaucc(confidence[right], confidence[~right])
        case ["misclassification", ranking]:
            return RANKINGS[ranking](doubt[right], doubt[~right])
    if not isinstance(scored, ScoredSet):
        return None
    if metric == "logit_norm":
        squares = scored.softmax.squared_logits[rows]
        return float(np.sqrt(squares.mean())) if scored.has_scale else None
    selected = ScoredSet(scored.predictions.take(rows))
    if metric == "classwise_ece":
        return classwise_ece(selected, bins)
    found: float | None = classification_metrics(selected, bins)[metric]
    return found


def of_ood_set(
    metric: str, test: TopLabels, rows: Rows, ood: Mapping[str, TopLabels], ood_rows: Rows
) -> float | None:
    """A metric such as `ood.svhn.fpr95`, on these rows of the test set and of that OOD set."""
    _, name, kind = metric.split(".")
    if kind == "nbaucc":
        return nbaucc(test.confidence[rows], ood[name].confidence[ood_rows])
    score = test.ood_score
    return RANKINGS[kind](test.ood_scores[score][rows], ood[name].ood_scores[score][ood_rows])
