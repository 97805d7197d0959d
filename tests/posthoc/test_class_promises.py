"""Promises about single classes, promises together, and certificates that would be of no use."""

from contextlib import nullcontext

import numpy as np
import pytest
from mapie.risk_control import BinaryClassificationController, recall
from scipy.special import expit
from scipy.stats import binom, binomtest, mannwhitneyu, norm

from benchmarks.promise_simulation import CASES, population, simulate, simulate_picking
from calibrant import api
from calibrant.api import CalibrantError
from calibrant.posthoc.decisions import Promises, parse_shares
from calibrant.posthoc.decisions._objections import _rise

NAMES = ["honest", "fraud"]


def claims(count, seed, share=0.06, separation=1.5):
    """The true chance of fraud, and the labels."""
    random = np.random.default_rng(seed)
    labels = (random.random(count) < share).astype(int)
    points = random.normal(separation * labels)
    return expit(separation * points - separation**2 / 2 + np.log(0.06 / 0.94)), labels


def test_recall_has_the_threshold_of_the_binomial_rank():
    chances, labels = claims(3000, 0)
    frauds = np.sort(chances[labels == 1])
    rank = max(r for r in range(1, len(frauds)) if binom.cdf(r - 1, len(frauds), 0.1) <= 0.05)
    rule = api.certify(chances, labels, recall={"fraud": 0.9}, classes=NAMES)
    expected = (chances < frauds[rank - 1]) | (chances > 0.5)
    np.testing.assert_array_equal(rule.answers(chances), expected)
    assert rule.promises == [
        "At most 10% of the inputs of the class 'fraud' are answered as another class."
    ]


def test_recall_clears_at_least_as_many_as_mapie_does():
    chances, labels = claims(5000, 1)
    controller = BinaryClassificationController(
        lambda x: np.c_[1 - x[:, 0], x[:, 0]], recall, 0.9, confidence_level=0.95
    )
    controller.calibrate(chances[:, None], labels)
    theirs = chances < controller.valid_predict_params.max()
    ours = api.certify(chances, labels, recall={1: 0.9}).answers(chances) & (chances < 0.5)
    assert theirs.mean() <= ours.mean() < theirs.mean() + 0.2


def test_recall_takes_as_many_samples_as_the_binomial_does():
    chances, labels = claims(2000, 2, separation=3)

    def of(frauds):
        rows = np.r_[np.flatnonzero(labels == 0), np.flatnonzero(labels)[:frauds]]
        return api.certify(chances[rows], labels[rows], recall={1: 0.9})

    assert 0.9**29 <= 0.05 < 0.9**28
    assert of(29).promises
    with pytest.raises(CalibrantError, match=r"of '1': 20 samples .* 0\.86\. .* 9 more, 29 in all"):
        of(20)


def test_each_promise_passes_its_exact_test_on_the_rule_as_it_is_served():
    for seed in range(20):
        chances, labels = claims(20_000, seed, share=0.3, separation=2)
        asked = {"guarantee": 0.93, "recall": {1: 0.85}, "precision": 0.9}
        answered = api.certify(chances, labels, **asked).answers(chances)
        right = (chances > 0.5) == labels
        trials = [
            (right[answered], 0.93),
            ((right | ~answered)[labels == 1], 0.85),
            (right[answered & (chances > 0.5)], 0.9),
            (right[answered & (chances <= 0.5)], 0.9),
        ]
        for hits, share in trials:
            assert binomtest(hits.sum(), len(hits), share, alternative="greater").pvalue <= 0.05 / 4


def test_a_guarantee_that_sacrifices_the_frauds_is_refused_until_their_recall_is_promised():
    chances, labels = claims(4000, 3)
    with pytest.raises(CalibrantError, match=r"sacrificing 'fraud'.*--recall fraud=0\.9"):
        api.certify(chances, labels, guarantee=0.95, classes=NAMES)
    rule = api.certify(chances, labels, guarantee=0.95, recall={"fraud": 0.9}, classes=NAMES)
    fresh, truth = claims(100_000, 4)
    assert (rule.answers(fresh) & (fresh < 0.5))[truth == 1].mean() <= 0.1


def test_several_rare_classes_are_not_sacrificed_together():
    labels = np.repeat([0, 1, 2, 3], [1940, 20, 20, 20])
    first = np.where(labels, 0.8, 0.9) + np.random.default_rng(0).normal(0, 0.02, 2000)
    chances = np.c_[first, np.outer(1 - first, [1 / 3] * 3)]
    with pytest.raises(CalibrantError, match="sacrificing '1', '2', '3'"):
        api.certify(chances, labels, guarantee=0.9)


@pytest.mark.parametrize(
    "asked", [{"guarantee": 0.9}, {"recall": 0.9}, {"precision": {0: 0.9}}, {"sets": 0.9}]
)
@pytest.mark.parametrize("model", ["constant", "noise", "upside down"])
def test_a_model_that_is_no_better_than_a_constant_promises_nothing(asked, model):
    chances, labels = claims(3000, 5)
    scores = {
        "constant": 0 * chances + 0.06,
        "noise": chances[::-1],
        "upside down": 0.4 - chances / 3,
    }
    with pytest.raises(CalibrantError, match="no better than a constant"):
        api.certify(scores[model], labels, **asked)


def test_the_rise_of_two_classes_is_mann_and_whitneys():
    chances, labels = claims(300, 6, separation=0.5)
    chances = chances.round(2)
    expected = mannwhitneyu(chances[labels == 1], chances[labels == 0], use_continuity=False)
    assert 2 * norm.sf(_rise(np.c_[1 - chances, chances], labels)) == pytest.approx(expected.pvalue)


def test_sets_hold_the_class_of_nine_frauds_in_ten():
    fresh, truth = claims(20_000, 1000)
    held = [api.certify(*claims(2000, seed), sets=0.9).sets(fresh) for seed in range(40)]
    for label in (0, 1):
        assert np.mean(held, axis=0)[truth == label, label].mean() == pytest.approx(0.9, abs=0.015)


def test_classes_with_too_few_samples_share_a_threshold_for_their_sets():
    labels = np.repeat(np.arange(4), [100, 100, 6, 6])
    chances = np.random.default_rng(0).dirichlet(np.ones(4), 212) / 2 + np.eye(4)[labels] / 2
    rule = api.certify(chances, labels, sets=0.9)
    holds = rule.sets(chances)[np.arange(212), labels]
    # The ranks ⌈101 × 0.9⌉ and ⌈13 × 0.9⌉.
    assert [holds[:100].sum(), holds[100:200].sum(), holds[200:].sum()] == [91, 91, 12]
    assert "leaves out '2', '3'" in rule.promises[0]


def test_one_sample_of_each_group_certifies():
    chances, labels = (np.repeat(each, 25) for each in claims(40, 7, share=0.5, separation=6))
    assert api.certify(chances, labels, guarantee=0.99, groups=range(1000)).answers(chances).any()
    for groups in (np.arange(1000) // 25, None):
        with pytest.raises(CalibrantError, match="40 samples cannot support"):
            api.certify(chances, labels, guarantee=0.99, groups=groups)


def test_a_number_that_is_one_classs_name_and_anothers_index_is_refused():
    chances, labels = claims(2000, 8)
    with pytest.raises(CalibrantError, match="both a class's name and another's index"):
        api.certify(chances, labels, recall={1: 0.9}, classes=[1, 2])
    assert "'2'" in api.certify(chances, labels, recall={2: 0.9}, classes=[1, 2]).promises[0]


def test_a_classs_own_share_comes_before_that_of_each_and_its_name_may_hold_anything():
    shares = parse_shares("recall", ["0.8", "A=b=0.95", "'-5 °C=0.9"])
    listed = Promises(recall=shares).listed(["-5 °C", "a=B", "rest"])
    assert [(each.label, each.share) for each in listed] == [(0, 0.9), (1, 0.95), (2, 0.8)]
    assert sum(each.risk for each in listed) == pytest.approx(0.05)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_over_1000_draws_it_is_missed_within_the_risk(case):
    tally = simulate(Promises(**CASES[case]), 1000)
    assert tally.missed <= 50
    assert tally.certified > 900


@pytest.mark.slow
def test_recall_holds_when_the_class_is_five_times_as_common():
    commoner = population((0.55, 0.3, 2.55), seed=2)
    assert commoner.labels.tolist().count(2) / len(commoner) == pytest.approx(0.75, abs=0.01)
    assert simulate(Promises(**CASES["recall"]), 1000, commoner).missed <= 50


@pytest.mark.slow
def test_picking_among_rows_that_are_just_short_stays_within_the_risk():
    assert (
        simulate_picking(3, 300, is_shared=True) <= 15 < simulate_picking(3, 300, is_shared=False)
    )


@pytest.mark.parametrize(("in_one_class", "is_refused"), [(13, False), (40, True)])
def test_among_many_classes_one_must_hold_most_mistakes_beyond_chance(in_one_class, is_refused):
    labels = np.repeat(np.arange(40), [in_one_class, *[40] * 39])
    predicted = np.where(labels == 0, 1, labels)
    predicted[-400::40] = 2
    chances = np.eye(40)[predicted] * 0.96 + 0.001
    refusal = pytest.raises(CalibrantError, match="sacrificing '0'")
    with refusal if is_refused else nullcontext():
        rule = api.certify(chances, labels, guarantee=0.9, groups=range(len(labels)))
        assert rule.answers(chances).all()
