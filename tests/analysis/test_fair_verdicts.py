"""Whole studies in which a careless procedure would mislead."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from calibrant.io.storage.predictions import Predictions
from calibrant.report.first_screen import first_screen
from calibrant.report.tables.markdown import results_page
from tests.support.saved import evaluate, save_study

SAMPLES = 600
LABELS = np.arange(SAMPLES) % 3
HARDNESS = np.random.default_rng(0).normal(size=(3, SAMPLES, 3))


def trained(skill, seed, far=1.0, own=0.5):
    """`far` scales the logits of the OOD samples, so that a smaller one tells them apart better."""
    logits = HARDNESS + own * np.random.default_rng(seed + 1).normal(size=HARDNESS.shape)
    validation, test = np.float32(logits[:2] + skill * np.eye(3)[LABELS])
    return {
        "validation": Predictions(validation, labels=LABELS),
        "test": Predictions(test, labels=LABELS),
        "ood-far": Predictions(np.float32(far * logits[2])),
    }


def seeds(skill, first, **options):
    return [trained(skill, first + seed, **options) for seed in range(3)]


def judged(folder, runs, calibrators=("ts",), **settings):
    return evaluate(save_study(folder, runs, ["far"]), calibrators, **settings)


def primary(evaluation, method):
    found = (each for each in evaluation.comparisons if each.family == "primary")
    return next(each for each in found if evaluation.row(each.row).method == method)


def test_a_losing_coefficient_changes_nothing_for_another_method(tmp_path):
    runs = {"vanilla": seeds(2, 0), "brier=1": seeds(2, 10), "per=0.3": seeds(1.8, 20)}
    wild = {"brier=4": [trained(skill, 30) for skill in (0.2, 1.5, 0.8)]}
    without, with_it = judged(tmp_path / "a", runs), judged(tmp_path / "b", runs | wild)
    assert primary(without, "per") == primary(with_it, "per")


def test_a_small_gain_on_the_baselines_own_weights_is_found_among_noisy_methods(tmp_path):
    skills = {"vanilla": (1.8, 2, 2.2), "l1=1": (2.3, 1.7, 2), "l2=1": (2, 2.3, 1.7)}
    runs = {
        name: [trained(skill, 10 * at + seed) for seed, skill in enumerate(each)]
        for at, (name, each) in enumerate(skills.items())
    }
    runs["twin"] = [trained(skill + 0.1, seed) for seed, skill in enumerate(skills["vanilla"])]
    assert primary(judged(tmp_path, runs, []), "twin").verdict == "better"


@pytest.mark.parametrize("count", [1, 2])
def test_few_seeds_protect_no_row(tmp_path, count):
    runs = {"vanilla": seeds(2.5, 0), "weak": seeds(0.5, 10)[:count]}
    assert judged(tmp_path, runs, []).verdict.ruled_out == ["weak"]


def test_a_wild_method_is_ruled_out_and_widens_no_other_interval(tmp_path):
    runs = {"vanilla": seeds(2.5, 0), "per=1": seeds(2.5, 10)}
    wild = {"l2=30": [trained(skill, 30) for skill in (0, 0.4, 1)]}
    without, with_it = (
        judged(tmp_path / name, each, [], judged_by="accuracy")
        for name, each in (("a", runs), ("b", runs | wild))
    )
    assert with_it.verdict.ruled_out == ["l2"]
    assert primary(with_it, "l2").high < 0
    widths = [primary(each, "per").high - primary(each, "per").low for each in (without, with_it)]
    # Bonferroni's correction alone takes Student's t from 4.30 to 6.21.
    assert widths[1] / widths[0] <= 6.21 / 4.30


def test_an_ensemble_is_not_recommended_for_a_gain_that_is_not_shown(tmp_path):
    found = judged(tmp_path, {"vanilla": seeds(2, 0, own=0.03)}, [], ensembles=["vanilla"])
    assert found.row("ensemble").validation["nll"] < found.row("vanilla").validation["nll"]
    assert found.verdict.recommended == "vanilla"


def test_a_secondary_mark_needs_a_gap_that_shows_in_print(tmp_path):
    runs = {"vanilla": seeds(2, 0), "twin": seeds(2, 0, far=0.9995)}
    found = judged(tmp_path, runs, []).comparisons
    (auroc,) = (each for each in found if each.metric == "ood.far.auroc")
    assert auroc.p_adjusted < 0.05
    assert 0 < auroc.difference < 0.0005
    assert auroc.verdict == "cannot tell"


def test_related_samples_are_resampled_in_their_groups(tmp_path):
    """Each of 40 groups is all right or all wrong, so there are 40 draws, and not 600."""
    groups = np.arange(SAMPLES) // 15
    test = Predictions(np.float32(np.eye(3)[(LABELS + (groups < 8)) % 3]), labels=LABELS)
    runs = {"vanilla": [trained(2, 0) | {"test": test}]}
    low, high = judged(tmp_path, runs, groups=groups).row("vanilla").intervals["accuracy"]
    assert (high - low) / 2 == pytest.approx(2.023 * np.sqrt(0.8 * 0.2 / 39), rel=0.1)


@pytest.mark.parametrize("metric", ["ood.far.auroc", "ood.far.fpr95", "ood.far.aupr"])
def test_the_verdict_can_be_about_ood_detection(tmp_path, metric):
    runs = {"vanilla": seeds(2.4, 0), "sharp": seeds(2, 10, far=0.1)}
    assert judged(tmp_path / "a", runs, []).verdict.best == ["vanilla"]
    found = judged(tmp_path / "b", runs, [], judged_by=metric)
    assert (found.verdict.metric, found.verdict.best) == (metric, ["sharp"])
    assert "far" in first_screen(found).facts["Its lead"]


def test_ood_test_data_chooses_neither_a_coefficient_nor_a_calibrator(tmp_path):
    def chosen(folder, fars):
        runs = {"vanilla": seeds(2, 0)}
        runs |= {f"per={n}": seeds(2 + n / 5, 10, far=far) for n, far in enumerate(fars, 1)}
        row = primary(found := judged(folder, runs, judged_by="ood.far.auroc"), "per").row
        return row, found.row(row).coefficient

    assert chosen(tmp_path / "a", (0.1, 5)) == chosen(tmp_path / "b", (5, 0.1))


def test_one_metric_selects_and_another_judges(tmp_path):
    """The first coefficient is right more often, and far too sure."""
    sure = [
        {name: Predictions(9 * each.logits, labels=each.labels) for name, each in sets.items()}
        for sets in seeds(2.3, 10)
    ]
    runs = {"vanilla": seeds(2, 0), "per=1": sure, "per=2": seeds(2, 20)}
    found = judged(tmp_path, runs, [], metric="accuracy", judged_by="nll")
    assert found.row("per").coefficient == 1
    assert (primary(found, "per").metric, primary(found, "per").verdict) == ("nll", "worse")


def test_a_difference_in_the_auroc_of_mistakes_is_scikit_learns(tmp_path):
    def auroc(sets):
        logits = np.float64(sets["test"].logits)
        probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        return roc_auc_score(logits.argmax(axis=1) == LABELS, probabilities.max(axis=1))

    runs = {"vanilla": seeds(1, 0), "per=1": seeds(2, 10)}
    found = primary(judged(tmp_path, runs, [], judged_by="misclassification.auroc"), "per")
    means = [np.mean([*map(auroc, each)]) for each in runs.values()]
    assert found.difference == pytest.approx(means[1] - means[0])
    assert found.low < found.difference < found.high


def test_the_first_screen_says_what_to_use_how_good_it_is_and_how_sure(tmp_path):
    runs = {"vanilla": seeds(1, 0), "per=1": seeds(2, 10)}
    right = np.array([each["test"].logits.argmax(axis=1) == LABELS for each in runs["per=1"]])
    screen = first_screen(judged(tmp_path, runs, []))
    assert screen.headline == "Use per, with a coefficient of 1."
    assert screen.facts["Accuracy"].startswith(f"{right.mean():.1%} of the 600 test samples")
    assert f"{right[:, LABELS == 2].mean():.0%} of '2'" in screen.facts["Recall"]
    assert screen.facts["At 95% right"].startswith("It could answer the surest ")
    assert screen.facts["Its lead"].startswith("Real.")


def test_percentages_are_for_shares_alone(tmp_path):
    found = judged(tmp_path, {"vanilla": [trained(2, 0)]}, [], percentages=True)
    mean, page = found.row("vanilla").mean, results_page(found)
    assert f" {100 * mean['accuracy']:.1f} |" in page
    assert f" {mean['nll']:.3f} |" in page
    assert "Accuracy (%) ↑" in page
    assert "NLL ↓" in page
