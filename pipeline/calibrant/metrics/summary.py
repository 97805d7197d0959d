"""Every metric of one model. A metric that is undefined is None."""

from typing import Any

from calibrant.metrics.calibration import Bins, classwise_ece, equal_mass_ece
from calibrant.metrics.detection import aupr, auroc, fpr95, nbaucc
from calibrant.metrics.noise_floor import noise_floor
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.scoring import brier, logit_norm, nll
from calibrant.metrics.selective import risks
from calibrant.metrics.smooth_ece import smooth_ece
from calibrant.metrics.softmax import Floats


def classification_metrics(labelled: ScoredSet, ece_bins: int) -> dict[str, Any]:
    labels = labelled.predictions.known_labels
    bins = Bins.of(labelled.confidence, labelled.correct, ece_bins)
    return {
        "accuracy": float(labelled.correct.mean()),
        "nll": nll(labelled.log_probabilities, labels),
        "brier": brier(labelled.log_probabilities, labels),
        "ece": bins.ece(),
        "mce": bins.mce(),
        "ecd": bins.ecd(),
        "logit_norm": logit_norm(labelled.logits) if labelled.has_scale else None,
    }


def all_metrics(test: ScoredSet, ood: dict[str, ScoredSet], ece_bins: int) -> dict[str, Any]:
    doubt, right = test.ood_scores["max_probability"], test.correct
    labels = test.predictions.known_labels
    return {
        **classification_metrics(test, ece_bins),
        "equal_mass_ece": equal_mass_ece(test.confidence, right, ece_bins),
        "classwise_ece": classwise_ece(test.log_probabilities, labels, ece_bins),
        "smooth_ece": smooth_ece(test.confidence, right),
        "noise_floor": noise_floor(test.confidence, ece_bins),
        "aurc": float(risks(doubt, right).mean()),
        "misclassification": {
            **_ranking(doubt[right], doubt[~right]),
            "nbaucc": nbaucc(test.confidence[right], test.confidence[~right]),
        },
        "ood": {name: _ood_metrics(test, outside) for name, outside in ood.items()},
    }


def _ood_metrics(test: ScoredSet, outside: ScoredSet) -> dict[str, Any]:
    by_score = {
        name: _ranking(values, outside.ood_scores[name]) for name, values in test.ood_scores.items()
    }
    return {
        **by_score[test.predictions.ood_score],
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
