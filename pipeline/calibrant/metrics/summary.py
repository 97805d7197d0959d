"""Gathers every metric of one model, named as in results.csv. An undefined metric is None."""

import math
from collections.abc import Mapping
from typing import Any

from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.calibration import Bins, classwise_ece, equal_mass_ece
from calibrant.metrics.catalogue import plugin_metric_names
from calibrant.metrics.detection import aupr, auroc, fpr95, nbaucc
from calibrant.metrics.noise_floor import noise_floor
from calibrant.metrics.plugins import find_metric, measured
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.scoring import brier, logit_norm, nll
from calibrant.metrics.selective import risks, share_answered
from calibrant.metrics.smooth_ece import smooth_ece
from calibrant.metrics.softmax import Floats


def classification_metrics(labelled: TopLabels, ece_bins: int) -> dict[str, Any]:
    """The quick metrics of a labelled set. With top labels alone, some of them are None."""
    bins = Bins.of(labelled.confidence, labelled.correct, ece_bins)
    metrics = {
        "accuracy": float(labelled.correct.mean()),
        "nll": None,
        "brier": None,
        "ece": bins.ece(),
        "mce": bins.mce(),
        "ecd": bins.ecd(),
        "logit_norm": None,
    }
    if isinstance(labelled, ScoredSet):
        metrics |= {"nll": _finite(nll(labelled)), "brier": brier(labelled)}
        metrics["logit_norm"] = _finite(logit_norm(labelled)) if labelled.has_scale else None
    return metrics


def _finite(value: float) -> float | None:
    """None for an infinite value, which comes from a saved probability of exactly 0."""
    return value if math.isfinite(value) else None


def all_metrics(test: TopLabels, ood: Mapping[str, TopLabels], ece_bins: int) -> dict[str, Any]:
    """The metrics of the test set, and of telling it from each OOD set, in nested dictionaries."""
    doubt, right = test.doubt, test.correct
    return {
        **classification_metrics(test, ece_bins),
        "equal_mass_ece": equal_mass_ece(test.confidence, right, ece_bins),
        "classwise_ece": classwise_ece(test, ece_bins) if isinstance(test, ScoredSet) else None,
        "smooth_ece": smooth_ece(test.confidence, right),
        "noise_floor": noise_floor(test.confidence, ece_bins),
        "aurc": float(risks(doubt, right).mean()),
        **{name: _of_plugin(name, test) for name in plugin_metric_names()},
        "answered_at": {str(n): share_answered(doubt, right, n / 100) for n in (90, 95, 99)},
        "misclassification": {
            **_ranking(doubt[right], doubt[~right]),
            "nbaucc": nbaucc(test.confidence[right], test.confidence[~right]),
        },
        "ood": {name: _ood_metrics(test, outside) for name, outside in ood.items()},
    }


def _of_plugin(name: str, test: TopLabels) -> float | None:
    plugin = find_metric(name)
    assert plugin is not None
    return measured(plugin, test)


def _ood_metrics(test: TopLabels, outside: TopLabels) -> dict[str, Any]:
    by_score = {
        name: _ranking(values, outside.ood_scores[name]) for name, values in test.ood_scores.items()
    }
    return {
        **by_score[test.ood_score],
        "nbaucc": nbaucc(test.confidence, outside.confidence),
        "scores": by_score,
    }


def _ranking(ordinary: Floats, flagged: Floats) -> dict[str, float | None]:
    return {
        "auroc": auroc(ordinary, flagged),
        "aupr": aupr(ordinary, flagged),
        "aupr_chance": len(flagged) / (len(ordinary) + len(flagged)),
        "fpr95": fpr95(ordinary, flagged),
    }
