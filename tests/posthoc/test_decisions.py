"""Thresholds that promise something, against the binomial distribution and by simulation."""

import json
import pkgutil
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import binomtest

from calibrant.api import CalibrantError, guaranteed_threshold
from calibrant.plugins import find_class
from calibrant.posthoc import decisions
from calibrant.posthoc.decisions import Outputs, Promise, Promises, Rule
from calibrant.posthoc.decisions._certifying import fit_together

FIELDS = {
    "abstention": {"share": 0.8},
    "conformal": {"share": 0.9},
    "guarantee": {"share": 0.8, "risk": 0.1},
    "precision": {"share": 0.8, "risk": 0.1, "label": 2},
    "recall": {"share": 0.9, "risk": 0.1, "label": 2},
    "unfamiliar": {"share": 0.1},
}
CLASSES = ("a", "b", "c", "d")
FILES = [each.name for each in pkgutil.iter_modules(decisions.__path__) if each.name[0] != "_"]


def calibrated(count, seed):
    """Labels are drawn from the probabilities, and strangeness is uniform."""
    random = np.random.default_rng(seed)
    chances = softmax(3 * random.normal(size=(count, 4)), axis=1)
    labels = (chances.cumsum(axis=1) < random.random((count, 1))).sum(axis=1)
    top = chances.max(axis=1)
    return Outputs(chances.argmax(axis=1), top, top, chances, random.random(count), labels)


def certified(held_out, **asked):
    return fit_together(Promises(**asked).listed(CLASSES), [held_out], CLASSES)


@pytest.mark.parametrize("name", FILES)
def test_a_promise_ignores_order_company_and_rounding_and_is_stored_whole(name):
    asked = find_class(decisions.__name__, name, Promise)(**FIELDS[name])
    held_out, everyone = calibrated(500, 0), np.ones(500, bool)
    promise = asked.fitted(held_out, everyone)
    assert re.fullmatch(r"[A-Z].*\d%.*\.", promise.sentence(CLASSES))
    assert asked.fitted(held_out.take(np.arange(500)[::-1]), everyone) == promise

    def decided(promise, given):
        rule = Rule((promise,))
        return rule.sets(given) if name == "conformal" else rule.answers(given)

    found = decided(promise, held_out)
    assert found.dtype == bool
    assert 0 < found.mean() < 1
    np.testing.assert_array_equal(decided(promise, held_out.take([7])), found[[7]])
    own = (np.arange(500), held_out.labels)[: found.ndim]
    for factor in (1 - 1e-7, 1 + 1e-7):
        rounded = replace(promise, threshold=np.multiply(promise.threshold, factor))
        np.testing.assert_array_equal(decided(rounded, held_out)[own], found[own])
    (loaded,) = Rule.load(json.loads(json.dumps(Rule((promise,)).stored()))).promises
    np.testing.assert_array_equal(decided(loaded, held_out), found)


def test_97_percent_is_seldom_missed_and_answers_most(reference_data):
    saved = np.load(reference_data / "predictions/resnet20_cifar10.npz")
    chances = softmax(saved["logits"].astype(float), axis=1)
    confidence, correct = chances.max(axis=1), chances.argmax(axis=1) == saved["labels"]
    random, missed, shares = np.random.default_rng(0), 0, []
    for _ in range(1000):
        drawn, rest = np.split(random.permutation(len(correct)), [1000])
        threshold = guaranteed_threshold(confidence[drawn], correct[drawn], accuracy=0.97)
        answered = rest[confidence[rest] >= threshold]
        missed += correct[answered].mean() < 0.97
        shares.append(len(answered) / len(rest))
    print(f"missed {missed}, answered {np.mean(shares):.3f}")
    assert missed <= 50
    assert np.mean(shares) >= 0.78


@pytest.mark.parametrize("levels", [1, 10, pytest.param(10**6, marks=pytest.mark.slow)])
def test_a_model_that_is_just_short_everywhere_is_certified_within_the_risk(levels):
    """The worst case: any threshold at all is a false promise."""
    random, certified = np.random.default_rng(levels), 0
    for _ in range(200):
        confidence, correct = random.integers(levels, size=600), random.random(600) < 0.899
        with suppress(CalibrantError):
            guaranteed_threshold(confidence, correct, accuracy=0.9, risk=0.1)
            certified += 1
    assert certified <= 20


@given(st.lists(st.tuples(st.integers(1, 150), st.integers(0, 12)), min_size=1, max_size=8))
def test_ties_are_answered_together_and_pass_the_exact_test(groups):
    confidence = np.concatenate([np.full(a + b, at / 8) for at, (a, b) in enumerate(groups)])
    correct = np.concatenate([np.arange(a + b) < a for a, b in groups])
    try:
        threshold = guaranteed_threshold(confidence, correct, accuracy=0.9)
    except CalibrantError:
        return
    answered = correct[confidence >= threshold]
    assert binomtest(answered.sum(), len(answered), 0.9, alternative="greater").pvalue <= 0.05
    assert guaranteed_threshold(confidence[::-1], correct[::-1], accuracy=0.9) == threshold


@pytest.mark.parametrize(("accuracy", "needed"), [(0.95, 59), (0.99, 299)])
@pytest.mark.parametrize("lowest", [0.5, 1])
def test_without_mistakes_it_takes_what_the_binomial_does(accuracy, needed, lowest):
    confidence, correct = np.linspace(lowest, 1, needed), np.ones(needed, bool)
    assert guaranteed_threshold(confidence, correct, accuracy=accuracy) == lowest
    supported = np.floor(1000 * 0.05 ** (1 / (needed - 9))) / 1000
    with pytest.raises(
        CalibrantError, match=f"can support {supported}, .* 9 more .* {needed} in all"
    ):
        guaranteed_threshold(confidence[9:], correct[9:], accuracy=accuracy)


def test_a_refusals_offer_is_granted_and_its_count_is_about_right():
    few = calibrated(300, 1)
    with pytest.raises(CalibrantError) as refusal:
        guaranteed_threshold(few.confidence, few.correct, accuracy=0.97)
    offer, total = re.search(r"support ([\d.]+), .* ([\d,]+) in all", str(refusal.value)).groups()
    assert guaranteed_threshold(few.confidence, few.correct, accuracy=float(offer)) < 1
    copies = -(-int(total.replace(",", "")) // 300) + 1
    assert guaranteed_threshold(
        *(np.tile(each, copies) for each in (few.confidence, few.correct)), accuracy=0.97
    )


def test_no_labels_help_a_model_that_is_wrong_where_it_is_surest():
    with pytest.raises(CalibrantError, match=r"unlikely to help.* 50\.0% are right"):
        guaranteed_threshold(np.arange(1000), np.arange(1000) % 2, accuracy=0.9)


@pytest.mark.parametrize(
    ("confidence", "correct", "options", "words"),
    [
        ([0.5], [1], {"accuracy": 95}, "accuracy must be between"),
        ([0.5], [1], {"risk": 0}, "risk must be between"),
        ([[0.5, 0.5]], [1], {}, "one number for each"),
        ([], [], {}, "one number for each"),
        ([0.5, np.nan], [1, 1], {}, "row 1"),
        ([0.5, 0.6], [1, 2], {}, "true or false"),
        ([0.5, 0.6], [1], {}, "must be 2 values"),
    ],
)
def test_bad_arguments_are_named(confidence, correct, options, words):
    with pytest.raises(CalibrantError, match=words):
        guaranteed_threshold(confidence, correct, **{"accuracy": 0.9} | options)


def test_false_alarms_and_sets_have_the_rates_of_their_ranks():
    """Of 39 samples, the ranks ⌈40 × 0.95⌉ and ⌈40 × 0.975⌉ give exactly those rates on average."""
    new, asked = calibrated(4000, 1000), {"unfamiliar": 0.05, "sets": 0.975}
    found = [certified(calibrated(39, seed), **asked).measure(new) for seed in range(600)]
    assert np.mean([each.unfamiliar for each in found]) == pytest.approx(0.05, abs=0.008)
    assert np.mean([each.set_coverage for each in found]) == pytest.approx(0.975, abs=0.006)


def test_too_few_samples_bound_no_false_alarms_and_give_every_class():
    few = calibrated(8, 0)
    with pytest.raises(CalibrantError, match=r"--unfamiliar: 8 samples.* 0\.112\..* 11 more, 19"):
        certified(few, unfamiliar=0.05)
    assert certified(few, sets=0.9).sets(calibrated(50, 1)).all()


def test_the_guarantee_is_of_the_familiar_samples_alone():
    """The surest tenth is strange and wrong, and the rest is right."""
    place = np.arange(1000) / 1000
    given = Outputs(
        np.zeros(1000, int), place, place, np.empty((1000, 0)), place, 1 * (place >= 0.9)
    )
    with pytest.raises(CalibrantError, match="--guarantee"):
        certified(given, guarantee=0.95)
    found = certified(given, guarantee=0.95, unfamiliar=0.101).measure(given)
    assert (found.coverage, found.accuracy) == (0.9, 1)
