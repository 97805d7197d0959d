import math

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy

from calibrant.io.storage.predictions import Predictions
from calibrant.posthoc.ensemble import pool
from calibrant.report.findings import findings
from tests.support.saved import DIVERGED, confident, evaluate, model, rows, save_study


def test_an_ensemble_averages_probabilities_not_logits():
    members = np.float32([[[10, 0]], [[0, 2]]])
    pooled = pool(map(Predictions, members))
    assert np.exp(pooled.logits[0, 0]) == pytest.approx(0.560, abs=5e-4)
    each = softmax(members[:, 0], axis=1)
    information = entropy(each.mean(axis=0)) - entropy(each, axis=1).mean()
    assert pooled.mutual_information == pytest.approx([information], abs=1e-6)


def test_the_ensemble_row_pools_the_finished_seeds_and_is_scaled_afterwards(tmp_path):
    study = save_study(tmp_path, {"vanilla": [model(1), DIVERGED, model(6)]})
    found = rows(evaluate(study, ensembles=["vanilla"]))
    confidence = np.mean([math.exp(m) / (math.exp(m) + 2) for m in (1, 6)])
    assert found["ensemble"].mean["ece"] == pytest.approx(abs(confidence - 0.8), abs=1e-6)
    assert found["ensemble+ts"].mean["ece"] == pytest.approx(0, abs=1e-6)
    assert found["ensemble"].mean["logit_norm"] is found["ensemble"].std["ece"] is None
    assert (found["ensemble"].title, found["ensemble"].diverged_seeds) == ("ensemble of 2", 1)


@pytest.mark.parametrize("runs", [{"vanilla": [model(2)]}, {"per=1": [model(2), model(2)]}])
def test_an_ensemble_without_members_is_left_out_with_a_line(tmp_path, runs):
    evaluation = evaluate(save_study(tmp_path, runs), ensembles=["vanilla"])
    assert "ensemble" not in rows(evaluation)
    assert any(note.startswith("ensemble is left out") for note in evaluation.notes)


def test_each_test_half_is_measured_at_the_other_halfs_temperature(tmp_path):
    """Of two samples one is right: each half fits a bound, which is the worst for the other."""
    study = save_study(tmp_path, {"vanilla": [model(1, test=confident(1, right=1, total=2))]})
    found = rows(evaluate(study, temperature="test_halves"))
    assert list(found) == ["vanilla", "vanilla+ts_test"]
    right_at_100, wrong_at_a_hundredth = math.log(1 + 2 * math.exp(-0.01)), 100
    expected = (right_at_100 + wrong_at_a_hundredth) / 2
    assert found["vanilla+ts_test"].mean["nll"] == pytest.approx(expected)


def test_halving_the_test_set_keeps_its_proportion_to_the_ood_set(tmp_path):
    sets = {**model(1, right=30, total=40), "ood-far": Predictions(confident(1, 0, 120).logits)}
    study = save_study(tmp_path, {"vanilla": [sets]}, ood=["far"])
    for row in evaluate(study, temperature="test_halves").rows:
        assert row.mean["ood.far.aupr"] == pytest.approx(120 / 160)


def test_a_collapsed_model_is_not_announced_as_a_winner(tmp_path):
    overconfident = model(4, right=2700, total=3000, test=confident(4, 1500, 3000))
    runs = {"vanilla": [overconfident], "flat": [model(0.001, right=1000, total=3000)]}
    evaluation = evaluate(save_study(tmp_path, runs))
    assert evaluation.row("flat").mean["ece"] < evaluation.row("vanilla").mean["ece"]
    verdict = evaluation.verdict
    assert (verdict.best, verdict.collapsed) == (["vanilla+ts"], ["flat"])
    assert "Left out for having collapsed: flat." in findings(evaluation)


def test_collapse_is_told_from_merely_guessing(tmp_path):
    noisy = Predictions(
        np.float32(np.random.default_rng(0).normal(size=(99, 3))), labels=np.arange(99) % 3
    )
    runs = {"flat": [model(0.001, right=5)], "noisy": [{"validation": noisy, "test": noisy}]}
    evaluation = evaluate(save_study(tmp_path, runs))
    assert [rows(evaluation)[name].collapsed_seeds for name in runs] == [1, 0]
    assert any(note.startswith("flat, seed 0: the model collapsed") for note in evaluation.notes)
    assert any(note.startswith("noisy, seed 0: validation accuracy") for note in evaluation.notes)


def sweeps(folder, *runs):
    found = evaluate(save_study(folder, {name: [model(2)] for name in runs})).sweeps
    return {key: {each.label: each.values for each in series} for key, series in found.items()}


def test_a_sweep_has_a_series_a_method_and_includes_the_plain_row(tmp_path):
    runs = ["vanilla,epochs=50", "vanilla", "vanilla,epochs=5", "per=1", "per=1,epochs=5", "l1=1"]
    assert sweeps(tmp_path, *runs) == {"epochs": {"vanilla": [5, 30, 50], "per": [5, 30]}}


def test_a_key_that_only_comes_along_marks_a_series(tmp_path):
    runs = [
        f"vanilla,{scaling}batch_size={n}"
        for scaling in ("", "base_batch_size=128,")
        for n in (8, 64)
    ]
    expected = {"vanilla": [8, 64], "vanilla, base_batch_size=128": [8, 64]}
    assert sweeps(tmp_path, *runs) == {"batch_size": expected}


def test_the_plain_row_is_the_scaled_series_at_its_base_batch_size(tmp_path):
    runs = ["vanilla", *(f"vanilla,base_batch_size=128,batch_size={n}" for n in (256, 512))]
    expected = {"vanilla, base_batch_size=128": [128, 256, 512]}
    assert sweeps(tmp_path, *runs) == {"batch_size": expected}


def test_one_point_is_no_sweep(tmp_path):
    assert sweeps(tmp_path, "vanilla", "per=1,epochs=5") == {}
