import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

from calibrant.io.storage.predictions import Predictions
from calibrant.report.figures import shift
from calibrant.report.figures.looks import looks_of
from calibrant.report.tables.csv_files import table_files
from calibrant.report.tables.markdown import results_page
from tests.support.saved import confident, evaluate, rows, save_study

LABELS = np.arange(900) % 3
SHIFTS = {"fog": [1, 5], "shop": []}


def noisy(skill, seed):
    """Calibrated where `skill` is 2."""
    noise = np.random.default_rng(seed).normal(size=(len(LABELS), 3))
    return Predictions(np.float32(2 * (noise + skill * np.eye(3)[LABELS])), labels=LABELS)


def model(seed, in_fog):
    skills = {"validation": 2, "test": 2, "shift-fog.1": in_fog, "shift-fog.5": in_fog / 2}
    sets = skills | {"shift-shop": 1}
    return {name: noisy(skill, [seed, at]) for at, (name, skill) in enumerate(sets.items())}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    runs = {
        name: [model(10 * at + seed, in_fog) for seed in range(3)]
        for at, (name, in_fog) in enumerate({"vanilla": 1, "l2=1": 1.8, "l1=1": 0.3}.items())
    }
    return save_study(tmp_path_factory.mktemp("shift"), runs)


def test_the_calibrator_stays_as_clean_validation_data_fitted_it(tmp_path):
    """Right 8 times in 10, with two others sharing the rest, the best margin is log 8."""
    sets = {"validation": confident(5, 8), "test": confident(5, 9), "shift-fog.2": confident(5, 5)}
    found = rows(evaluate(save_study(tmp_path, {"vanilla": [sets]}), shift={"fog": [2]}))
    after = {name: found["vanilla+ts"].mean[f"shift.fog.2.{name}"] for name in ("nll", "ece")}
    assert after == pytest.approx({"nll": -np.log(0.8 * 0.1) / 2, "ece": 0.3}, abs=1e-5)
    assert found["vanilla"].mean["shift.fog.0.accuracy"] == pytest.approx(0.9)


def test_a_shift_has_its_own_verdicts_and_changes_no_other(study):
    found, without = (evaluate(study, ensembles=["vanilla"], shift=s) for s in (SHIFTS, {}))
    assert (found.comparisons, found.verdict) == (without.comparisons, without.verdict)
    verdicts = {(c.row[:2], c.metric): c.verdict for c in found.shift_comparisons}
    assert [verdicts[row, "shift.fog.nll"] for row in ("l2", "l1")] == ["better", "worse"]
    assert {verdicts[row, "shift.shop.nll"] for row in ("l2", "l1")} == {"cannot tell"}
    losses = [
        log_loss(LABELS, softmax(np.float64(model(seed, 1)[name].logits), axis=1))
        for seed in range(3)
        for name in ("shift-fog.1", "shift-fog.5")
    ]
    assert rows(found)["vanilla"].mean["shift.fog.nll"] == pytest.approx(np.mean(losses))
    assert "Under the shift fog, by severity" in results_page(found)
    assert "\nvanilla+ts,fog,5," in table_files(found)["shift.csv"]


def test_the_figure_draws_the_means_by_severity(study):
    found = evaluate(study, shift=SHIFTS)
    figure = shift.draw(found, looks_of(found.rows, {}), "fog")
    x, y = figure.axes[0].lines[0].get_data()
    stems = ("test", "shift-fog.1", "shift-fog.5")
    right = [[model(s, 1)[stem].logits.argmax(1) == LABELS for s in range(3)] for stem in stems]
    assert list(x) == [0, 1, 5]
    assert y == pytest.approx(np.mean(right, axis=(1, 2)))


def test_a_methods_own_score_meets_the_detectors_on_its_baseline(tmp_path):
    """The features tell OOD samples apart perfectly, and only the logits of l2 do so at all."""

    def sets(seed, doubts):
        random, found = np.random.default_rng(seed), {}
        for at, name in enumerate(("train", "validation", "test", "ood-far")):
            centres = np.eye(4)[np.full(900, 3) if name == "ood-far" else LABELS]
            logits = noisy(2, [seed, at]).logits / (1e4 if doubts and name == "ood-far" else 1)
            features = np.float32(centres + 0.05 * random.normal(size=(900, 4)))
            found[name] = Predictions(logits, labels=LABELS, features=features)
        return found

    runs = {
        "vanilla": [sets(s, False) for s in range(3)],
        "l2=1": [sets(s, True) for s in range(3)],
    }
    found = evaluate(save_study(tmp_path, runs, ["far"]), detectors=["energy", "knn"])
    plain, doubting = found.detector_comparisons
    assert (plain.row, plain.against, plain.verdict) == ("vanilla", "vanilla by knn", "worse")
    assert plain.low < -0.5 < plain.high
    assert (doubting.row, doubting.verdict) == ("l2", "cannot tell")
    assert doubting.difference == pytest.approx(0, abs=1e-3)
