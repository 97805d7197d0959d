import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics

from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.by_class import GRID, class_metrics, class_scores, curves
from calibrant.metrics.scored_set import ScoredSet


def predictions(classes, decimals=6):
    random = np.random.default_rng(classes)
    labels = random.choice(classes, 600, p=softmax(-np.arange(classes)))
    logits = (random.normal(size=(600, classes)) + np.eye(classes)[labels]).round(decimals)
    return logits, labels


def expected(chances, labels, label):
    is_member, is_predicted = labels == label, chances.argmax(axis=1) == label
    scores = chances[:, label].round(12)
    return {
        "samples": is_member.sum(),
        "recall": metrics.recall_score(is_member, is_predicted),
        "precision": metrics.precision_score(is_member, is_predicted),
        "auroc": metrics.roc_auc_score(is_member, scores),
        "aupr": metrics.average_precision_score(is_member, scores),
    }


@pytest.mark.parametrize(("classes", "decimals"), [(2, 6), (2, 0), (4, 6)])
def test_the_figures_and_curves_are_scikit_learns(classes, decimals):
    logits, labels = predictions(classes, decimals)
    test, chances = ScoredSet(Predictions(logits, labels=labels)), softmax(logits, axis=1)
    for label in range(classes):
        assert class_metrics(test, label) == pytest.approx(expected(chances, labels, label))
        roc, precision = curves(class_scores(test, label), labels == label)
        scores = chances[:, label].round(12)
        rates, recalls, _ = metrics.roc_curve(labels == label, scores, drop_intermediate=False)
        np.testing.assert_allclose(roc, np.interp(GRID, rates, recalls))
        theirs, recalls, _ = metrics.precision_recall_curve(labels == label, scores)
        reached = [theirs[(recalls >= each) & (recalls > 0)][-1] for each in GRID]
        np.testing.assert_allclose(precision, reached)


def test_top_labels_give_curves_for_two_classes_only():
    for classes in (2, 3):
        logits, labels = predictions(classes)
        chances = softmax(logits, axis=1)
        top = TopLabels(chances.max(axis=1), chances.argmax(axis=1), labels, classes)
        areas = {} if classes == 2 else {"auroc": None, "aupr": None}
        assert class_metrics(top, 1) == pytest.approx(expected(chances, labels, 1) | areas)


def test_a_class_without_samples_or_predictions_has_no_figures():
    test = ScoredSet(Predictions(np.array([[1, 0, -np.inf], [0, 1, -np.inf]]), labels=np.arange(2)))
    assert set(class_metrics(test, 2).values()) == {0, None}


def test_audit_gives_them_by_name(calibrant, tmp_path):
    logits, labels = predictions(3)
    names, chances = np.array(["ok", "late", "<lost>"]), softmax(logits, axis=1)
    frame = pd.DataFrame(chances, columns=[f"prob_{name}" for name in names])
    frame.assign(label=names[labels]).to_csv(tmp_path / "a.csv", index=False)
    _, printed, _ = calibrant("audit", tmp_path / "a.csv", "--json", "--report", tmp_path / "r")
    lost = expected(chances, labels, 2)
    assert json.loads(printed)["by_class"]["<lost>"] == pytest.approx(lost)
    page = (tmp_path / "r/report.html").read_text()
    assert 'id="class-curves"' in page
    assert "<lost>" not in page
    (line,) = (
        each for each in calibrant("audit", tmp_path / "a.csv")[1].split("\n") if "<lost>" in each
    )
    assert [cell.strip() for cell in line.split("|")[3:7]] == [
        f"{v:.3f}" for v in [*lost.values()][1:]
    ]
