"""A confidence beside a right-or-wrong flag, as evaluations of language models are saved."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from calibrant import api
from calibrant.errors import CalibrantError
from calibrant.report.tables.classes import class_tables
from tests.support.audits import audit
from tests.support.exports import rows_of


def saved(path, seed, size=2000, handicap=0.0):
    """Stated confidences are round numbers, so many rows are equal."""
    random = np.random.default_rng(seed)
    confidence = random.choice([0.5, 0.7, 0.8, 0.9, 0.95, 0.99], size)
    correct = random.random(size) < confidence**2 - handicap
    pd.DataFrame({"confidence": confidence, "correct": correct}).to_csv(path, index=False)
    return confidence, correct


def test_the_figures_follow_from_the_flags_even_if_most_answers_are_wrong(tmp_path):
    confidence, correct = saved(tmp_path / "a.csv", 0, handicap=0.4)
    found = audit(tmp_path / "a.csv", bins=1)
    assert found.entry["accuracy"] == correct.mean() < 0.5
    assert found.entry["ece"] == pytest.approx(confidence.mean() - correct.mean())
    auroc = found.entry["misclassification"]["auroc"]
    assert auroc == pytest.approx(roc_auc_score(correct, confidence))
    assert found.notes == []


def test_models_are_compared_on_the_same_questions(tmp_path):
    _, old = saved(tmp_path / "old.csv", 0, handicap=0.1)
    _, new = saved(tmp_path / "new.csv", 1)
    found = audit([tmp_path / "old.csv", tmp_path / "new.csv"]).entry
    assert found["verdict"].recommended == "new"
    assert found["comparisons"][0].difference == pytest.approx(new.mean() - old.mean())


def test_a_guarantee_is_saved_and_holds_for_confidences_without_flags(tmp_path, calibrant):
    saved(tmp_path / "a.csv", 0)
    _, out, err = calibrant(
        "audit", tmp_path / "a.csv", "--guarantee", 0.85, "--save", tmp_path / "m", "--json"
    )
    assert "Certified on 2,000 samples" in err
    assert json.loads(out)["certificate"]["threshold"] > 0.5
    confidence, correct = saved(tmp_path / "new.csv", 1)
    pd.DataFrame({"confidence": confidence}).to_csv(tmp_path / "new.csv", index=False)
    rows = rows_of(calibrant("predict", tmp_path / "m", tmp_path / "new.csv")[1])
    answered = np.array([row["status"] == "answer" for row in rows])
    assert answered.mean() > 0.3
    assert correct[answered].mean() > 0.85
    model = api.load_export(tmp_path / "m")
    for given in (confidence, pd.DataFrame({"id": 0, "confidence": confidence})):
        assert np.array_equal(~model.predict(given).abstain, answered)
    with pytest.raises(CalibrantError, match="need classes"):
        calibrant("audit", tmp_path / "a.csv", "--recall", 0.9)


def test_a_flag_that_says_neither_is_refused_with_its_row(tmp_path):
    saved(tmp_path / "a.csv", 0, size=99)
    with (tmp_path / "a.csv").open("a") as file:
        file.write("0.9,\n")
    with pytest.raises(CalibrantError, match=r"row 101: .* whether the answer is right"):
        audit(tmp_path / "a.csv")


def test_validation_fits_a_calibrator_that_needs_no_logits(tmp_path):
    for seed in (0, 1):
        saved(tmp_path / f"{seed}.csv", seed)
    found = audit(tmp_path / "0.csv", validation=[tmp_path / "1.csv"]).evaluation
    assert found.row("model+platt").mean["ece"] < found.row("model").mean["ece"] / 2
    assert class_tables(found) == []
