"""With 8 of 10 right among 3 classes, the NLL is lowest at a margin of log 8 = 2.08."""

import math

import numpy as np
import pytest

from calibrant.io.storage.predictions import Predictions
from tests.support.saved import DIVERGED, evaluate, model, save_study, select


def test_the_best_on_validation_wins_without_test_data(tmp_path):
    runs = {"per=0.1": [model(6)], "per=1": [model(2)], "per=10": [model(0.5)]}
    study = save_study(tmp_path, runs)
    for file in tmp_path.rglob("test.npz"):
        file.unlink()
    choice = select(study)["per"]
    assert (choice.winner, choice.warning) == ("per=1", None)
    assert choice.candidates[1].value == pytest.approx(math.log(math.exp(2) + 2) - 0.8 * 2)


def test_a_scaled_row_chooses_for_itself(tmp_path):
    runs = {"per=0.1": [model(30, right=9)], "per=1": [model(2, right=8)]}
    selection = select(save_study(tmp_path, runs))
    assert (selection["per"].winner, selection["per+ts"].winner) == ("per=1", "per=0.1")


@pytest.mark.parametrize(
    ("metric", "winner"),
    [("accuracy", "l1=1"), ("nll", "l1=2"), ("brier", "l1=1"), ("ece", "l1=2")],
)
def test_each_metric_has_its_direction(tmp_path, metric, winner):
    runs = {"l1=1": [model(30, right=9)], "l1=2": [model(2, right=8)]}
    assert select(save_study(tmp_path, runs), metric)["l1"].winner == winner


def test_equal_accuracies_go_to_the_lower_nll(tmp_path):
    runs = {"l1=1": [model(9)], "l1=2": [model(2)], "l1=3": [model(0.1)]}
    assert select(save_study(tmp_path, runs), "accuracy")["l1"].winner == "l1=2"


@pytest.mark.parametrize(
    ("margins", "words"),
    [((2, 1, 0.5), ("lower edge", "smaller")), ((9, 5, 2), ("upper edge", "larger"))],
)
def test_a_winner_at_the_edge_is_warned_of(tmp_path, margins, words):
    runs = {f"per={index + 1}": [model(margin)] for index, margin in enumerate(margins)}
    warning = select(save_study(tmp_path, runs))["per"].warning
    assert all(word in warning for word in words)


def test_one_coefficient_is_no_grid_and_zero_is_no_edge(tmp_path):
    runs = {"l1=1": [model(2)], "l2=0": [model(2)], "l2=1": [model(9)]}
    selection = select(save_study(tmp_path, runs))
    assert selection["l1"].warning is selection["l2"].warning is None


def test_a_run_cannot_win_on_its_lucky_seed(tmp_path):
    runs = {"per=1": [model(9), model(9)], "per=2": [model(2), DIVERGED]}
    assert select(save_study(tmp_path, runs))["per"].winner == "per=1"


def test_a_row_and_its_twins_share_one_note_on_an_edge(tmp_path):
    runs = {"per=1": [model(2, right=9)], "per=2": [model(2, right=6)]}
    (note,) = (each for each in evaluate(save_study(tmp_path, runs)).notes if "edge" in each)
    assert note.startswith("per, per+ts: the best coefficient, 1, lies at the lower edge")


def calibrated_sets(count, classes, seed, present=None):
    """Logits that are calibrated already. The validation set has only the `present` classes."""
    random, sets = np.random.default_rng(seed), {}
    for name in ("validation", "test"):
        logits = random.normal(0, 2, (count, classes)).astype(np.float32)
        labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
        kept = labels < (present if present and name == "validation" else classes)
        sets[name] = Predictions(logits[kept], labels=labels[kept])
    return sets


def test_a_flexible_calibrator_does_not_win_by_its_own_training_loss(tmp_path):
    for seed in range(5):
        study = save_study(tmp_path / str(seed), {"vanilla": [calibrated_sets(200, 2, seed)]})
        found = evaluate(study, ["ts", "isotonic"])
        fitted = {name: each.candidates[0].nll for name, each in found.selection.rows.items()}
        assert min(fitted, key=fitted.get) == "vanilla+isotonic"
        assert found.verdict.recommended != "vanilla+isotonic"


def test_a_calibrator_cannot_win_by_suppressing_classes_that_validation_lacks(tmp_path):
    study = save_study(tmp_path, {"vanilla": [calibrated_sets(1500, 5, 0, present=3)]})
    found = evaluate(study, ["ts", "svs"])
    assert found.row("vanilla+svs").mean["nll"] > found.row("vanilla").mean["nll"] + 0.1
    assert found.verdict.recommended != "vanilla+svs"
    assert any(note.startswith("+svs is never recommended") for note in found.notes)
