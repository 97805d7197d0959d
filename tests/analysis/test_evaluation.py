import math

import pytest

from tests.support.saved import DIVERGED, confident, evaluate, model, rows, save_study


def test_means_and_spreads_are_over_seeds(tmp_path):
    models = [model(2, right) for right in (7, 8, 9)]
    row = rows(evaluate(save_study(tmp_path, {"vanilla": models})))["vanilla"]
    assert (row.mean["accuracy"], row.std["accuracy"]) == pytest.approx((0.8, 0.1))
    assert sum(row.reliability.counts) == 30
    assert (sum(row.entropy.correct), sum(row.entropy.wrong)) == (24, 6)


def test_the_temperature_comes_from_validation_and_applies_to_test_and_ood(tmp_path):
    sets = {**model(8, right=8, test=confident(8, right=5)), "ood-far": confident(1, 0)}
    found = rows(evaluate(save_study(tmp_path, {"vanilla": [sets]}, ood=["far"])))
    plain, scaled = found["vanilla"].mean, found["vanilla+ts"].mean
    assert scaled["temperature"] == pytest.approx(8 / math.log(8))
    assert scaled["accuracy"] == plain["accuracy"] == 0.5
    assert scaled["ece"] == pytest.approx(0.8 - 0.5)
    assert scaled["logit_norm"] == pytest.approx(math.log(8))
    # OOD confidence falls from 0.576 to 0.393, which 6 of the 25 thresholds lie above.
    assert (plain["ood.far.nbaucc"], scaled["ood.far.nbaucc"]) == (0, 6 / 25)


def test_a_diverged_seed_is_left_out_and_named(tmp_path):
    evaluation = evaluate(save_study(tmp_path, {"vanilla": [model(2, 7), DIVERGED, model(2, 9)]}))
    row = rows(evaluation)["vanilla"]
    assert (row.mean["accuracy"], row.diverged_seeds) == (pytest.approx(0.8), 1)
    assert any("vanilla diverged at seed 1" in note for note in evaluation.notes)


def test_a_row_whose_runs_all_diverged_is_left_out_with_a_line(tmp_path):
    evaluation = evaluate(save_study(tmp_path, {"l1=9": [DIVERGED], "per=1": [model(2)]}))
    assert list(rows(evaluation)) == ["per", "per+ts"]
    assert any("l1 has no row" in note for note in evaluation.notes)


@pytest.mark.parametrize(
    ("sets", "words"),
    [
        (model(2, right=10), "every validation sample is right"),
        (model(2, classes=2), "NBAUCC is 0"),
        (model(2), "no OOD set"),
        (model(2), "one seed"),
    ],
)
def test_what_a_reader_must_know_is_noted(tmp_path, sets, words):
    evaluation = evaluate(save_study(tmp_path, {"vanilla": [sets]}))
    assert any(words in note for note in evaluation.notes + evaluation.asides)
