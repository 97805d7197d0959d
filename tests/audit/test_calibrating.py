"""`calibrant audit --calibrator` and `--sets`."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import log_loss

from calibrant.errors import CalibrantError
from calibrant.report.tables.markdown import results_page
from tests.support.audits import audit


def saved(path, classes=2, skill=1.0, size=2000, seed=0):
    """Sorted by class, and four times the calibrated logits."""
    labels = np.arange(size) * classes // size
    noise = np.random.default_rng(seed).normal(size=(size, classes))
    logits = 4 * (noise + skill * np.eye(classes)[labels])
    np.savez(path, logits=logits, labels=labels)
    return logits, labels


def top_labels(path, confidence, correct):
    np.savez(
        path,
        confidence=confidence,
        predicted=["a"] * len(correct),
        labels=np.where(correct, "a", "b"),
    )
    return path


def test_one_file_is_cross_fitted_to_the_calibrated_nll(tmp_path):
    logits, labels = saved(file := tmp_path / "p.npz", classes=4)
    found = audit(file, calibrators=["sms", "ts"], ood=[f"far={file}"], sets=0.9)
    best = log_loss(labels, softmax(logits / 4, axis=1))
    for each in found.entry["calibrated"].values():
        assert each["nll"] == pytest.approx(best, abs=0.01)
        assert each["sets"]["lac"]["coverage"] == pytest.approx(0.9, abs=0.01)
    assert found.entry["temperature"] == pytest.approx(4, rel=0.1)
    assert "+sms is after cross-fitted structured matrix scaling" in results_page(found.evaluation)


def test_no_sample_is_calibrated_by_a_fit_that_saw_it(tmp_path):
    """On noise, a fit that had seen its samples would beat a coin, and an honest one cannot."""
    saved(file := tmp_path / "p.npz", skill=0, size=60)
    seen, unseen = (
        audit(file, calibrators=["isotonic"], validation=given).entry["calibrated"]["isotonic"]
        for given in ([file], [])
    )
    assert seen["nll"] < np.log(2) < unseen["nll"]


def test_top_labels_keep_their_class_and_get_a_new_confidence(tmp_path):
    random = np.random.default_rng(0)
    confidence = random.uniform(0.6, 1.1, (2, 3000)).clip(max=1)
    correct = random.random((2, 3000)) < confidence - 0.4
    validation, test = (
        top_labels(tmp_path / f"{at}.npz", confidence[at], correct[at]) for at in (0, 1)
    )
    found = audit(test, validation=[validation], calibrators=["isotonic", "platt"])
    oracle = IsotonicRegression(out_of_bounds="clip").fit(confidence[0], correct[0])
    by_class = found.evaluation.row("model+isotonic").by_class
    assert by_class.confidence[0] == pytest.approx(oracle.predict(confidence[1]).mean(), abs=1e-5)
    for each in (
        *found.entry["calibrated"].values(),
        audit(test, calibrators=["platt"]).entry["calibrated"]["platt"],
    ):
        assert each["accuracy"] == correct[1].mean()
        assert each["ece"] < 0.2 * found.entry["ece"]


def test_a_calibrator_that_does_not_suit_is_refused_with_those_that_do(tmp_path):
    saved(file := tmp_path / "p.npz", classes=3, size=9)
    top = top_labels(tmp_path / "top.npz", [0.9, 0.8], [True, False])
    for path, options, words in [
        (file, {"calibrators": ["platt"]}, "2 classes at most, and .*p.npz has 3.*sms, svs, ts"),
        (file, {"calibrators": ["smss"]}, "Did you mean 'sms'"),
        (file, {"calibrators": ["ts"]}, "at least 10 samples"),
        (top, {"validation": [top], "calibrators": ["ts"]}, "top one only.*isotonic, platt"),
        (top, {"sets": 0.9}, "--sets needs every probability"),
    ]:
        with pytest.raises(CalibrantError, match=words):
            audit(path, **options)
