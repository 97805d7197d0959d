"""How well each class is told from the others: recall, precision, and the ROC and PR curves."""

import numpy as np
from numpy.typing import NDArray

from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.detection import aupr, auroc
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats

MOST_CLASSES = 10  # With more, a line and a curve for each would be more than anyone reads.
# Where the curves are sampled. They change fastest near 0, above all for a rare class.
GRID = np.linspace(0, 1, 101) ** 2
Flags = NDArray[np.bool_]


def class_metrics(test: TopLabels, label: int) -> dict[str, float | None]:
    """The class's figures, against all other classes. One that is undefined is None."""
    is_member, is_predicted = test.labels == label, test.predicted == label
    hits, scores = int((is_member & is_predicted).sum()), class_scores(test, label)
    return {
        "samples": int(is_member.sum()),
        "recall": hits / int(is_member.sum()) if is_member.any() else None,
        "precision": hits / int(is_predicted.sum()) if is_predicted.any() else None,
        "auroc": None if scores is None else auroc(scores[~is_member], scores[is_member]),
        "aupr": None if scores is None else aupr(scores[~is_member], scores[is_member]),
    }


def class_scores(test: TopLabels, label: int) -> Floats | None:
    """A score that ranks the samples as the class's probability does, where that is known."""
    if isinstance(test, ScoredSet):
        # The log-odds still rank where a probability rounds to 0 or 1.
        logits = test.predictions.logits.astype(np.float64) / test.temperature
        others = np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)
        return np.asarray(logits[:, label] - others)
    if test.classes == 2 and test.confidence.min() >= 0.5:
        return np.where(test.predicted == label, test.confidence, 1 - test.confidence)
    return None


def curves(scores: Floats, is_member: Flags) -> tuple[Floats, Floats]:
    """The recall at each false-positive rate of `GRID`, and the precision at each recall of it.

    Samples with equal scores pass a threshold together. Both groups must have a sample.
    """
    order = np.argsort(-scores, kind="stable")
    falling = scores[order]
    ends = np.flatnonzero(np.append(falling[1:] != falling[:-1], True))
    hits = np.cumsum(is_member[order])[ends]
    false_alarms = ends + 1 - hits
    recall = hits / hits[-1]
    roc = np.interp(GRID, np.append(0, false_alarms / false_alarms[-1]), np.append(0, recall))
    first_to_reach = np.searchsorted(recall, GRID.clip(recall[recall > 0][0]))
    return roc, (hits / (ends + 1))[first_to_reach]
