"""The sequential test, against its formula and in simulation."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from benchmarks import monitor_alarms as simulated
from calibrant.export.monitoring.rows import PLACE
from calibrant.export.monitoring.watch import Watch
from calibrant.posthoc.class_frequencies import correcting_weights, estimate_frequencies


def watched(errors, cuts=()):
    watch, places = Watch([0.05], 0.05), np.zeros((len(errors), 2), PLACE)
    places["row"] = np.arange(1, len(errors) + 1)[:, None]
    for start, stop in pairwise([0, *cuts, len(errors)]):
        watch.add(errors[start:stop, None], np.ones(stop - start, int), places[start:stop])
    return watch


def evidence_by_the_formula(errors):
    def later(trials):
        return 0.85 / np.sqrt(1 + trials / 500) if trials else 1

    odds = np.array([1.3, 2, 3, 5, 10]) * 0.05 / 0.95
    q, total = odds / (1 + odds), later(len(errors))
    for start in range(len(errors)):
        wrong, right = errors[start:].sum(), (~errors[start:]).sum()
        ratios = (q / 0.05) ** wrong * ((1 - q) / 0.95) ** right
        total += (later(start) - later(start + 1)) * ratios.mean()
    return total


@pytest.mark.parametrize("seed", range(3))
def test_the_alarm_comes_where_the_formula_first_reaches_twenty(seed):
    errors = np.random.default_rng(seed).random(200) < np.repeat([0.03, 0.3], 100)
    first = next(n for n in range(1, 201) if evidence_by_the_formula(errors[:n]) >= 20)
    assert watched(errors).alarms[0].at.row == first


@pytest.mark.parametrize("seed", range(5))
def test_how_the_stream_is_cut_changes_nothing(seed):
    random = np.random.default_rng(seed)
    errors = random.random(1500) < np.repeat([0.03, 0.2], [1000, 500])
    cuts = sorted(random.integers(0, 1500, 40))
    assert watched(errors, cuts).alarms == watched(errors).alarms


def test_it_says_when_the_errors_began():
    errors = np.r_[np.zeros(700, bool), np.arange(100) % 2 == 0]
    watch = watched(errors, [350, 705])
    assert watch.alarms[0].since.row == 701
    assert watch.share_since(0) == 0.5


def test_kept_promises_and_unchanged_data_seldom_give_an_alarm():
    assert max(simulated.false_alarms(150, simulated.THREE, 2000)) <= 0.05


@pytest.mark.parametrize(("start", "most"), [(0, 100), (1000, 140)])
def test_a_tripled_error_is_noticed_soon(start, most):
    alarms = [*map(simulated.our_alarm, simulated.error_streams(200, 0.15, start))]
    assert simulated.median_delay(alarms, start) <= most


def test_the_estimated_frequencies_are_the_likeliest_ones():
    second = np.random.default_rng(0).beta(1, 2, 500)

    def loss(share):
        return -np.log(share * second / 0.2 + (1 - share) * (1 - second) / 0.8).sum()

    found = estimate_frequencies(np.c_[1 - second, second], np.array([0.8, 0.2]))
    assert found[1] == pytest.approx(minimize_scalar(loss, bounds=(0, 1)).x, abs=1e-4)


def test_a_model_of_other_frequencies_gets_its_own_datas_back():
    rows, true = np.random.default_rng(0).dirichlet([0.3] * 3, 2000), np.array([0.6, 0.3, 0.1])
    weighted = rows * correcting_weights(rows, true)
    assert estimate_frequencies(weighted, true) == pytest.approx(true, abs=1e-4)
