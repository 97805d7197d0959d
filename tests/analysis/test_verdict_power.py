"""benchmarks/verdict_power.py on fewer studies. Each bound has two standard errors of room."""

import math

import pytest

from benchmarks import verdict_power as simulated
from benchmarks.verdict_power import NOISES, Noise
from calibrant.analysis.comparison import primary_comparisons

STUDIES = 300


def room(share):
    return 2 * math.sqrt(share * (1 - share) / STUDIES)


@pytest.mark.parametrize(("seeds", "gain"), [(3, 4.6), (5, 3.3)])
def test_a_gain_of_a_few_seed_deviations_is_found_among_eleven_runs(seeds, gain):
    gains = [gain, *[0] * 9]
    found = [
        primary_comparisons(study.with_gains(gains).evidence(seeds))[0].verdict == "better"
        for study in simulated.studies(STUDIES, 11, seeds, Noise())
    ]
    assert sum(found) / STUDIES >= 0.8 - room(0.8)


@pytest.mark.parametrize(
    ("noise", "most"),
    [
        ("Equal", 0.05),
        ("Log-normal deviations (0.4)", 0.05),
        ("Heavy tails (Student's t, 3)", 0.05),
        ("A dominant test part", 0.05),
        ("One run 3 times as noisy", 0.075),
        ("The baseline 5 times as noisy", 0.09),
    ],
)
def test_equal_methods_are_seldom_told_apart(noise, most):
    assert simulated.false_findings(STUDIES, 5, 3, NOISES[noise]) <= most + room(most)


def test_the_best_set_holds_the_best():
    assert simulated.holds_the_best(STUDIES, 5, 3, Noise()) >= 0.94 - room(0.94)


def test_the_advised_seeds_settle_the_row():
    assert simulated.advice_settles(STUDIES, Noise()) >= 0.7 - room(0.7)


def test_stopping_early_saves_runs_and_keeps_the_level():
    saved, false, _ = simulated.until_decided(STUDIES, [0] * 4, Noise())
    assert saved >= 0.4 - room(0.4)
    assert false <= 0.05 + room(0.05)


def test_grouped_samples_keep_the_level_only_if_groups_are_resampled():
    assert simulated.false_findings_in_groups(STUDIES, by_group=True) <= 0.05 + room(0.05)
    assert simulated.false_findings_in_groups(50, by_group=False) > 0.3


def test_a_losing_coefficient_moves_no_other_interval():
    assert simulated.changed_by_a_loser(30) == 0
