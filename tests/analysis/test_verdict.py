"""The steps of the verdict, on studies whose numbers are written down."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from calibrant.analysis.comparison import primary_comparisons
from calibrant.analysis.evidence import Evidence
from calibrant.analysis.intervals import Spread, pooled_difference
from calibrant.analysis.looks import next_look
from calibrant.analysis.results import Cost, Identity
from calibrant.analysis.seed_pool import SeedPool
from calibrant.analysis.verdict import decide
from calibrant.report.findings import findings
from calibrant.report.first_screen import first_screen
from calibrant.report.tables.headline import verdict_json
from calibrant.report.tables.markdown import results_page
from tests.support.saved import DIVERGED, evaluate, model, save_study

# Three directions 120° apart: any two of them differ with a variance of 3.
WOBBLES = np.array([[1.0, -1, 0], [0, 1, -1], [-1, 0, 1]])
# Likewise over 400 resamples, where any two differ with a variance of 1.
ANGLES = np.linspace(0, 2 * np.pi, 400, endpoint=False) + np.c_[[0, 1, 2]] * 2 * np.pi / 3
CORNERS = np.sin(ANGLES) / np.std(np.sin(ANGLES[0]) - np.sin(ANGLES[1]), ddof=1)


def pool(*runs, closeness=None):
    """On each sample, a run differs from the others by its `closeness`, which is 1 by default."""
    luck = np.random.default_rng(0).normal(size=(len(runs), 3, 400))
    luck = luck[0] + np.reshape(closeness or [1] * len(runs), (-1, 1, 1)) * (luck - luck[0])
    return SeedPool({str(at): ([0, 1, 2], Spread(run, luck[at])) for at, run in enumerate(runs)})


def test_a_pair_that_happens_to_agree_gets_the_typical_variance():
    """The six pairs have the variances 0, 3, 3, 3, 3 and 3."""
    assert pool(*WOBBLES, WOBBLES[0]).variance("3", "0") == pytest.approx((2.5, 2 * 3))


def test_a_wild_run_keeps_its_own_variance_and_spares_the_others():
    runs = [*WOBBLES, *WOBBLES + 1, 100 * WOBBLES[0]]
    assert pool(*runs).variance("6", "0") == pytest.approx((99**2, 2))
    assert pool(*runs).variance("1", "0") == pytest.approx((3, 2 * 5))


def test_a_row_with_its_baselines_weights_keeps_its_own_small_variance():
    twin = WOBBLES[0] + 0.1 * WOBBLES[1]
    found = pool(*WOBBLES, twin, closeness=[1, 1, 1, 0.2])
    assert found.variance("3", "0") == pytest.approx((0.01, 2))


def test_luck_with_the_samples_is_counted_once():
    """Each seed's replicates are 0.5·shared + own, so B = 0.25 + 1/3 and T = 0.25."""
    shared, *own = np.linalg.qr(np.c_[np.ones(400), np.random.default_rng(0).random((400, 4))])[
        0
    ].T[1:]
    gaps = Spread(np.zeros(3), np.sqrt(399) * (0.5 * shared + np.array(own)))
    assert pooled_difference(gaps, 3, 4).test_variance == pytest.approx(0.25)
    assert pooled_difference(gaps, 0.3, 4).test_variance == pytest.approx(0.25 + 1 / 3 - 0.1)


def evidence(means, test=0.0, seeds=3, validation=None, parameters=None, tried=1, **settings):
    """NLLs whose differences have a variance of 3 over seeds, and of `test`² over samples."""
    rows, spreads = [], {}
    for at, (name, mean) in enumerate(zip("abc", means, strict=True)):
        row = Identity(plain_name=name, method=name, run=name, title=name, baseline="a")
        rows.append(
            replace(
                row,
                seeds=[*range(seeds)],
                coefficients_tried=tried if name == "b" else 1,
                validation={"nll": (validation or means)[at]},
                recipe={"epochs": 1, "batch_size": 1},
                cost=Cost((parameters or [1] * 3)[at], 1, 100 - at, 1, 1, 1, []),
            )
        )
        replicates = np.tile(test * CORNERS[at], (seeds, 1))
        spreads[name] = {"nll": Spread(mean + WOBBLES[at, :seeds], replicates)}
    return Evidence(rows, spreads, "nll", **settings)


def verdict(*arguments, **settings):
    return decide(found := evidence(*arguments, **settings), primary_comparisons(found))


@pytest.mark.parametrize("tried", [1, 4])
def test_the_primary_test_is_students_and_only_a_methods_own_coefficients_count(tried):
    first, second = primary_comparisons(evidence([10, 6, 10], tried=tried))
    assert first.p_adjusted == pytest.approx(2 * tried * 2 * stats.t.sf(4, 4))
    assert first.high == pytest.approx(-4 + stats.t.ppf(1 - 0.025 / 2 / tried, 4))
    assert first.verdict == ("better" if tried == 1 else "cannot tell")
    assert second.high == pytest.approx(stats.t.ppf(1 - 0.025 / 2, 4))


def test_the_best_set_has_the_same_test():
    limit = stats.t.ppf(1 - 0.025 / 2, 4)
    found = verdict([10 + limit + 0.01, 10, 10 + limit - 0.01])
    assert (found.best, found.ruled_out) == (["b", "c"], ["a"])


@pytest.mark.parametrize(("dearer", "row"), [(10, "c"), (6, "b")])
def test_a_clearly_costlier_row_must_be_shown_to_be_better(dearer, row):
    assert verdict([20, dearer, 10.5], parameters=[1, 10, 5]).recommended == row


def test_validation_data_chooses_within_the_best_set_and_never_outside_it():
    assert verdict([20, 10, 11], validation=[1, 3, 2]).recommended == "c"


@pytest.mark.parametrize(("margin", "row"), [(None, "b"), (0.4, "b"), (0.6, "c")])
def test_a_cheaper_row_is_recommended_within_the_margin(margin, row):
    found = verdict([20, 10, 10.5], parameters=[1, 9, 5], margin=margin)
    assert found.recommended == row
    assert ("costs less than" in found.reason) == (row == "c")


def test_an_open_row_has_its_bound_and_the_fewest_seeds_that_would_find_its_gap():
    row = verdict([10, 8, 10]).open[0]
    assert row.largest_gain == pytest.approx(2 + stats.t.ppf(1 - 0.025 / 2, 4))

    def power(seeds):
        freedom = 2 * (seeds - 1)
        return stats.nct.sf(stats.t.ppf(1 - 0.025 / 2, freedom), freedom, 2 / np.sqrt(3 / seeds))

    assert power(row.seeds_needed - 1) < 0.8 < power(row.seeds_needed)


def test_where_the_test_set_hides_the_gap_the_advice_is_more_samples():
    row = verdict([10, 8, 10], test=2).open[0]
    deviations = stats.norm.ppf(1 - 0.025 / 2) + stats.norm.ppf(0.8)
    assert (row.seeds_needed, row.test_set_factor) == (None, pytest.approx(deviations**2))


def test_one_seed_leaves_a_small_gap_open_and_protects_no_row_that_is_far_behind():
    found = verdict([10, 9, 50], seeds=1, test=1)
    assert (found.best, found.ruled_out) == (["a", "b"], ["c"])
    assert [row.seeds_needed for row in found.open] == [3]


@pytest.mark.parametrize(
    ("margin", "now", "wanted"),
    [(None, 3, [5, 5, 3]), (None, 5, [8, 8, 5]), (None, 8, [8, 8, 8]), (6, 3, [3, 3, 3])],
)
def test_seeds_go_to_a_row_that_may_gain_and_to_its_baseline(margin, now, wanted):
    means = [10, 8, 12]
    open_rows = verdict(means, margin=margin).open
    seeds = next_look(evidence(means).rows, open_rows, margin, dict.fromkeys("abc", now))
    assert list(seeds.values()) == wanted


def seeds(margin, right, count=3):
    return [model(margin, right + seed, total=2000) for seed in range(count)]


@pytest.mark.parametrize("metric", ["nll", "accuracy", "brier", "ece"])
def test_the_primary_metric_is_the_one_that_selects(tmp_path, metric):
    study = save_study(tmp_path, {"vanilla": seeds(6, 1400), "per=1": seeds(2, 1600)})
    evaluation = evaluate(study, [], metric=metric)
    (found,) = (each for each in evaluation.comparisons if each.family == "primary")
    assert (found.metric, found.verdict) == (metric, "better")
    assert json.loads(verdict_json(evaluation))["best"] == ["per"]


def test_a_candidate_has_the_calibrator_that_validation_data_prefers(tmp_path):
    """Here validation data misleads the temperature, and the test set must not rescue it."""
    misled = [model(2, 1100, total=2000, test=each["test"]) for each in seeds(2, 1600)]
    evaluation = evaluate(save_study(tmp_path, {"vanilla": misled}))
    assert evaluation.row("vanilla").mean["nll"] < evaluation.row("vanilla+ts").mean["nll"]
    assert evaluation.verdict.recommended == "vanilla+ts"


def test_two_seeds_give_a_provisional_verdict(tmp_path):
    study = save_study(tmp_path, {"vanilla": seeds(2, 1400, 2), "per=1": seeds(2, 1600, 2)})
    assert "Each model has two seeds, so its verdict is provisional." in findings(evaluate(study))


def test_nothing_is_recommended_if_everything_diverged(tmp_path):
    evaluation = evaluate(save_study(tmp_path, {"vanilla": [DIVERGED]}))
    assert json.loads(verdict_json(evaluation))["recommended"] is None
    assert "every run diverged" in results_page(evaluation)


def test_the_recommendation_has_its_coefficient_and_ends_in_a_command(tmp_path):
    runs = {"vanilla": seeds(2, 1400), "per=1": seeds(2, 1500), "per=2": seeds(2, 1600)}
    screen = first_screen(evaluate(save_study(tmp_path, runs)))
    assert screen.headline.startswith("Use per+ts, with a coefficient of 2, ")
    assert "`calibrant export best DIR`" in screen.step


@pytest.mark.parametrize("name", ["ts", "sms"])
def test_a_calibrator_that_saw_no_mistake_is_not_recommended(tmp_path, name):
    """Its temperature falls to the bound, and it would be certain of every wrong answer."""
    runs = {"vanilla": [model(margin, right=10) for margin in (2, 2.1, 2.2)]}
    evaluation = evaluate(save_study(tmp_path, runs), [name], ensembles=["vanilla"])
    assert evaluation.row(f"vanilla+{name}").mean["nll"] < evaluation.row("vanilla").mean["nll"]
    assert set(evaluation.verdict.standings()) == {"vanilla", "ensemble"}
