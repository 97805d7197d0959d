import math

import numpy as np
import pytest
from scipy import stats

from benchmarks.verdict_simulation import METRICS, STEADY, VARYING, simulate
from calibrant.analysis.intervals import Spread, benjamini_hochberg, difference, estimate
from calibrant.analysis.resampling import Resampler
from calibrant.io.storage.predictions import Predictions
from calibrant.posthoc.detectors import with_ood_scores
from calibrant.report.findings import findings
from calibrant.report.tables.markdown import results_page
from tests.support.saved import DIVERGED, confident, evaluate, model, rows, save_study

FIRST, SECOND = np.array([0.52, 0.55, 0.49, 0.58]), np.array([0.50, 0.51, 0.485, 0.52])
STILL = np.zeros((1, 400))


def test_without_test_noise_these_are_students_and_welchs_tests():
    first, second = Spread(FIRST, STILL), Spread(SECOND, STILL)
    oracles = [
        (estimate(first), stats.ttest_1samp(FIRST, 0)),
        (difference(first, second, True), stats.ttest_rel(FIRST, SECOND)),
        (difference(first, second, False), stats.ttest_ind(FIRST, SECOND, equal_var=False)),
    ]
    for ours, theirs in oracles:
        assert ours.p_value == pytest.approx(theirs.pvalue)
        assert ours.interval == pytest.approx(tuple(theirs.confidence_interval()))


@pytest.mark.parametrize(("seeds", "share"), [(2, 0.3), (3, 0.5), (3, 0.8), (5, 0.5)])
def test_the_far_tail_that_bonferroni_works_in_keeps_its_level(seeds, share):
    """Normal noise, of which `share` of the variance is the seeds'. 15 in 3,000 are due."""
    random = np.random.default_rng(0)
    replicates = np.sqrt(1 - share) * stats.zscore(random.normal(size=(1, 400)), 1, ddof=1)
    false = 0
    for _ in range(3000):
        values = random.normal(0, np.sqrt(share * seeds), seeds) + random.normal(
            0, replicates.std()
        )
        false += estimate(Spread(values, replicates)).p_value < 0.005
    assert false <= 21


def test_benjamini_and_hochbergs_adjustment_is_scipys():
    p_values = np.round(np.random.default_rng(0).beta(0.3, 2, 40), 2)
    assert benjamini_hochberg(list(p_values)) == pytest.approx(
        stats.false_discovery_control(p_values)
    )


def test_the_bootstrap_has_the_textbook_errors():
    """Binomial for accuracy, and (n + m + 1)/12nm for the AUROC of two equal distributions."""
    random = np.random.default_rng(0)
    test, ood = (
        with_ood_scores(
            Predictions(np.float32(random.normal(size=(n, 4))), labels=np.zeros(n, int))
        )
        for n in (3000, 1000)
    )
    found = Resampler(15).replicates(test, {"same": ood})
    assert found["accuracy"].std() == pytest.approx(np.sqrt(0.25 * 0.75 / 3000), rel=0.1)
    assert found["ood.same.auroc"].std() == pytest.approx(np.sqrt(4001 / 36e6), rel=0.1)


@pytest.mark.slow
def test_simulated_studies_with_variation_between_seeds():
    shares = simulate(VARYING, studies=200, seeds=3, size=1000, methods=3)
    assert shares["false primary finding"] <= 0.05
    assert min(shares[metric] for metric in METRICS) >= 0.92


def test_a_clear_difference_is_found_with_three_seeds():
    assert simulate(STEADY, studies=50, seeds=3, size=1000, methods=3)["true finding"] >= 0.9


def seeds(margin, right, count=3):
    return [model(margin, right + seed, total=2000) for seed in range(count)]


def verdicts(evaluation):
    return {(c.row, c.against, c.metric): c.verdict for c in evaluation.comparisons}


def test_a_method_that_only_rescales_beats_the_baseline_and_not_its_temperature(tmp_path):
    """At an accuracy of 0.8 among 3 classes, a margin of log 8 is calibrated."""
    runs = {"vanilla": seeds(6, 1600), "per=1": seeds(3.5, 1600)}
    evaluation = evaluate(save_study(tmp_path, runs))
    found = verdicts(evaluation)
    assert found["per", "vanilla", "nll"] == found["per", "vanilla", "ece"] == "better"
    assert found["per", "vanilla+ts", "nll"] == "worse"
    assert found["per+ts", "vanilla+ts", "nll"] == "cannot tell"
    assert found["per", "vanilla", "accuracy"] == "cannot tell"
    assert ("per+ts", "vanilla", "nll") not in found
    assert "Temperature scaling of vanilla: better on NLL and ECE." in findings(evaluation)
    (row,) = evaluation.verdict.open
    assert (row.row, row.against) == ("per+ts", "vanilla+ts")
    assert not row.matters


def test_a_win_is_told_with_its_losses(tmp_path):
    """0.69 nats at an accuracy of 0.8, against 0.95 for a calibrated model at 0.6."""
    runs = {"vanilla": seeds(math.log(3), 1200), "per=1": seeds(3, 1600)}
    evaluation = evaluate(save_study(tmp_path, runs), calibrators=[])
    assert evaluation.verdict.lead.verdict == "better"
    assert "It is worse than vanilla on ECE." in findings(evaluation)


def test_a_gap_that_the_seeds_could_have_made_is_not_called(tmp_path):
    scattered = [model(2, right, total=2000) for right in (1500, 1700, 1900)]
    evaluation = evaluate(save_study(tmp_path, {"vanilla": seeds(2, 1600), "per=1": scattered}))
    assert verdicts(evaluation)["per", "vanilla", "accuracy"] == "cannot tell"
    assert evaluation.verdict.best == ["vanilla+ts", "per+ts"]


def test_test_samples_are_paired(tmp_path):
    """20 more right and none lost is a real gain, though the two intervals overlap."""
    runs = {"vanilla": seeds(2, 1600), "per=1": seeds(2, 1620)}
    evaluation = evaluate(save_study(tmp_path, runs))
    assert rows(evaluation)["per"].intervals["accuracy"][0] < 0.8
    assert verdicts(evaluation)["per", "vanilla", "accuracy"] == "better"


def test_one_seed_says_what_its_interval_leaves_out(tmp_path):
    only = {"validation": confident(2, 1600, 2000), "test": confident(2, 1600, 2000)}
    evaluation = evaluate(save_study(tmp_path, {"vanilla": [only]}))
    half = 1.96 * np.sqrt(0.8 * 0.2 / 2000)
    interval = rows(evaluation)["vanilla"].intervals["accuracy"]
    assert interval == pytest.approx([0.8 - half, 0.8 + half], abs=0.002)
    assert "samples only" in results_page(evaluation)
    assert "worth more seeds" not in results_page(evaluation)
    assert "vanilla+ts has one seed" in " ".join(findings(evaluation))


def test_a_row_that_divergence_left_with_one_seed_says_so(tmp_path):
    runs = {"vanilla": seeds(2, 1600), "per=1": [*seeds(2, 1610, 1), DIVERGED, DIVERGED]}
    evaluation = evaluate(save_study(tmp_path, runs))
    assert "per+ts has one seed" in " ".join(findings(evaluation))
    assert verdicts(evaluation)["per+ts", "vanilla+ts", "nll"] == "cannot tell"


def test_a_model_without_errors_gets_a_warning_on_its_intervals(tmp_path):
    evaluation = evaluate(save_study(tmp_path, {"vanilla": seeds(2, 1995)}))
    assert any("Under 10 test samples are wrong for vanilla" in n for n in evaluation.notes)


def test_the_jackknife_of_a_mean_gives_back_its_members():
    left_out = np.array([np.delete(FIRST, index).mean() for index in range(len(FIRST))])
    whole = Spread(FIRST.mean(keepdims=True), STILL)
    assert whole.with_members(left_out).by_seed == pytest.approx(FIRST)


def test_an_ensemble_is_paired_with_its_members_and_owes_something_to_their_luck(tmp_path):
    """Their confidence varies. That cancels against the members, and not once they are scaled."""
    members = [model(margin, 1600, total=2000) for margin in (3.0, 3.1, 3.3)]
    evaluation = evaluate(save_study(tmp_path, {"vanilla": members}), ensembles=["vanilla"])
    widths = {
        each.against: each.high - each.low
        for each in evaluation.comparisons
        if (each.row, each.metric) == ("ensemble", "nll")
    }
    by_seed = [each["nll"] for each in rows(evaluation)["vanilla"].by_seed.values()]
    from_seeds = 2 * stats.t.ppf(0.975, 2) * stats.sem(by_seed)
    assert widths["vanilla"] < 0.1 * from_seeds
    assert widths["vanilla+ts"] > 0.9 * from_seeds


def test_the_seeds_of_an_ensemble_of_two_do_not_cancel(tmp_path):
    members = [model(margin, 1600, total=2000) for margin in (3.0, 3.3)]
    evaluation = evaluate(save_study(tmp_path, {"vanilla": members}), ensembles=["vanilla"])
    wanted = ("ensemble", "vanilla", "nll")
    (gap,) = (c for c in evaluation.comparisons if (c.row, c.against, c.metric) == wanted)
    by_seed = [each["nll"] for each in rows(evaluation)["vanilla"].by_seed.values()]
    welch = 2 * stats.t.ppf(0.975, 2) * math.sqrt(2) * stats.sem(by_seed)
    assert gap.high - gap.low == pytest.approx(welch, rel=0.01)


def test_a_sweeps_baseline_is_found_however_its_overrides_are_spelt(tmp_path):
    alike, row = "vanilla,epochs=5,weight_decay=1e-3", "per,weight_decay=0.001,epochs=5"
    names = ["vanilla", alike, row.replace("per", "per=1")]
    found = verdicts(evaluate(save_study(tmp_path, {name: seeds(2, 1600, 1) for name in names})))
    assert {against for name, against, _ in found if name == row} == {alike, f"{alike}+ts"}
