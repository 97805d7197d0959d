import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import log_loss

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.selection import select_rows
from calibrant.errors import CalibrantError
from calibrant.export.choosing import Rows
from calibrant.io.storage.dataclass_files import write_dataclass
from calibrant.io.storage.files import write_json
from calibrant.io.storage.predictions import Predictions
from calibrant.report.findings import findings
from calibrant.report.tables.headline import headline_json, verdict_json
from calibrant.report.tables.markdown import summary
from tests.support.saved import evaluate, save_study

COUNTS = [900, 100]
LABELS = {
    name: np.int64(np.random.default_rng(at).random(2000) < 0.1)
    for at, name in enumerate(["validation", "test"])
}


def model(signal, noise, seed=0):
    """Log-odds that are the classes' own, moved by `signal` towards the label, and by noise."""
    random, sets = np.random.default_rng(seed + 10), {}
    for name, labels in LABELS.items():
        odds = np.log(1 / 9) + signal * (labels - 0.5) + noise * random.normal(size=len(labels))
        sets[name] = Predictions(np.float32(np.column_stack([0 * odds, odds])), labels=labels)
    return sets


def seeds(signal, noise):
    return [model(signal, noise, seed) for seed in range(3)]


def test_the_constant_is_scikit_learns_prior(tmp_path):
    found = evaluate(save_study(tmp_path, {"vanilla": seeds(1, 1)}), class_counts=COUNTS)
    prior = DummyClassifier().fit(np.zeros(1000), np.repeat([0, 1], COUNTS))
    expected = log_loss(LABELS["test"], prior.predict_proba(LABELS["test"]))
    assert json.loads(headline_json(found))["constant"]["nll"] == pytest.approx(expected, abs=1e-6)
    assert found.verdict.recommended.startswith("vanilla")
    assert f"that of a constant prediction {expected:.3f}" in " ".join(findings(found))


@pytest.mark.parametrize("metric", ["nll", "ece", "brier", "accuracy"])
@pytest.mark.parametrize("noise", [0.001, 0.8])
def test_a_model_that_knows_nothing_is_never_recommended(tmp_path, metric, noise):
    study = save_study(tmp_path, {"vanilla": seeds(0, noise), "l2=1": seeds(0, 2 * noise)})
    found = evaluate(study, metric=metric, class_counts=COUNTS, ensembles=["vanilla"])
    verdict = json.loads(verdict_json(found))
    assert (verdict["recommended"], verdict["best"]) == (None, [])
    assert "Use none of these models" in summary(found)
    assert "calibrant export" not in summary(found)


def test_the_best_calibrated_model_loses_if_it_knows_nothing(tmp_path):
    study = save_study(tmp_path, {"vanilla": seeds(0, 0.2), "per=1": seeds(3, 0.5)})
    verdict = evaluate(study, (), "ece", COUNTS).verdict
    assert (verdict.recommended, verdict.no_better_than_constant) == ("per", ["vanilla"])


def test_export_best_refuses_a_model_that_is_worse_on_validation_data(tmp_path):
    study = save_study(tmp_path, {"vanilla": seeds(0, 0.8)})
    write_dataclass(tmp_path / "evaluation.json", evaluate(study, class_counts=COUNTS))
    calibration = Calibration.fit(study, ["ts"], [])
    write_dataclass(tmp_path / "selection.json", select_rows(calibration, "nll", 15))
    write_json(
        tmp_path / "plan/calibrate.json", {"calibrators": ["ts"], "ensembles": [], "detectors": []}
    )
    rows = Rows(calibration)
    with pytest.raises(CalibrantError, match="no model beats a constant"):
        rows.choose("best", None)
    assert "not shown to beat a constant" in rows.warnings(rows.choose("vanilla+ts", None))[0]


def test_a_temperature_that_only_learns_a_drift_of_the_shares_does_not_beat_it(tmp_path):
    """The rare class was 1% of the training set, and is 10% since."""

    def drifted(sets):
        return {name: replace(each, logits=2 * each.logits) for name, each in sets.items()}

    study = save_study(tmp_path, {"vanilla": [*map(drifted, seeds(0, 0.02))]})
    found = evaluate(study, class_counts=[990, 10])
    later = DummyClassifier().fit(LABELS["validation"], LABELS["validation"])
    expected = log_loss(LABELS["test"], later.predict_proba(LABELS["test"]))
    assert found.constant.mean["nll"] == pytest.approx(expected, abs=1e-6)
    assert found.verdict.recommended is None


def test_a_useful_model_that_never_predicts_the_rare_class_is_not_called_a_guess(tmp_path):
    found = evaluate(save_study(tmp_path, {"vanilla": seeds(0.5, 0.5)}), class_counts=COUNTS)
    assert found.row("vanilla").mean["accuracy"] == pytest.approx(1 - LABELS["test"].mean(), 0.01)
    assert not any("always guessing" in note for note in found.notes)
