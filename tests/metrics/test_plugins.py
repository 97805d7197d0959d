"""Metrics that are one file each."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from calibrant.api import CalibrantError, full_metrics
from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.summary import all_metrics
from calibrant.plugins import own_files
from calibrant.report.tables.headline import headline_json
from calibrant.report.tables.markdown import results_page
from tests.support.linear_models import TEST
from tests.support.saved import evaluate, model, rows, save_study

SOURCE = """
import numpy as np
from calibrant.metrics.plugins import Metric

class Mine(Metric):
    title = "Log-likelihood"
    higher_is_better = True

    def value(self, results):
        return {}
"""
LIKELIHOOD = "results.log_probabilities[np.arange(len(results.labels)), results.labels].mean()"


def with_metric(folder, expression, name="mine"):
    (file := folder / f"{name}.py").write_text(SOURCE.format(expression))
    return own_files({f"metrics/plugins/{name}.py": file})


def test_augrc_is_its_formula_and_follows_from_auroc_and_accuracy():
    found, size = full_metrics(TEST.logits, TEST.labels)["augrc"], len(TEST.labels)
    logits = np.float64(TEST.logits)
    certainty = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
    wrong = logits.argmax(axis=1) != TEST.labels
    assert found == pytest.approx(np.cumsum(wrong[np.argsort(-certainty)]).mean() / size)
    # Traub et al.'s identity is for trapezoids, which are half a step lower.
    error, auroc = wrong.mean(), roc_auc_score(~wrong, certainty)
    by_trapezoids = (1 - auroc) * error * (1 - error) + error**2 / 2
    assert found == pytest.approx(by_trapezoids + error / (2 * size))


def test_a_metric_reaches_the_tables_and_the_verdict_though_it_is_negative(tmp_path):
    runs = {
        name: [model(m, 1600, total=2000)] * 3 for name, m in {"vanilla": 6, "per=1": 2}.items()
    }
    with with_metric(tmp_path, LIKELIHOOD):
        evaluation = evaluate(save_study(tmp_path, runs), [], judged_by="mine")
        page, headline = results_page(evaluation), json.loads(headline_json(evaluation))
    per = rows(evaluation)["per"]
    assert headline["per"]["mine"] == pytest.approx(-per.mean["nll"], abs=1e-6)
    assert per.intervals["mine"] == pytest.approx([-end for end in per.intervals["nll"][::-1]])
    assert (evaluation.verdict.metric, evaluation.verdict.recommended) == ("mine", "per")
    assert "Log-likelihood ↑" in page


def test_one_that_needs_probabilities_is_undefined_for_top_labels(tmp_path):
    top = TopLabels(np.array([0.9, 0.6]), np.array([0, 1]), np.array([0, 0]), 2)
    with with_metric(tmp_path, LIKELIHOOD):
        found = all_metrics(top, {}, 15)
    assert (found["mine"], found["augrc"]) == (None, 0.25)


@pytest.mark.parametrize(
    ("name", "expression", "words"),
    [
        ("mine", "results.confidence", r"mine\.py, line 9: `value` must return one number"),
        ("nll", "1", "the results have such a column"),
    ],
)
def test_a_faulty_one_is_named(tmp_path, name, expression, words):
    with with_metric(tmp_path, expression, name), pytest.raises(CalibrantError, match=words):
        full_metrics(TEST.logits, TEST.labels)
