"""Equal-mass, class-wise and smooth ECE, the risk-coverage curve and the noise floor."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import softmax
from scipy.stats import binom, entropy, norm

from benchmarks.verdict_simulation import floor_coverage
from calibrant.io.storage.predictions import Predictions
from calibrant.metrics.calibration import classwise_ece, equal_mass_ece
from calibrant.metrics.noise_floor import noise_floor
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.selective import risks
from calibrant.metrics.smooth_ece import smooth_ece
from calibrant.posthoc.detectors import with_ood_scores

TIED = [1.0] * 10 + [0.8] * 10, [1] * 14 + [0] * 6


def test_ten_right_at_one_and_four_of_ten_at_point_eight():
    assert smooth_ece(*TIED) == pytest.approx(0.2, abs=1e-6)
    assert equal_mass_ece(*TIED, 15) == pytest.approx(0.2)


def test_equal_mass_bins_hold_equally_many():
    confidence, correct = [0.91, 0.99, 0.92, 0.98], [1, 0, 1, 1]
    assert equal_mass_ece(confidence, correct, 2) == pytest.approx((0.17 + 0.97) / 4)
    assert equal_mass_ece(confidence, correct, 100) == pytest.approx((0.17 + 0.99 + 0.02) / 4)


def test_smooth_ece_is_the_fixed_point_of_the_reflected_kernels_integral():
    random = np.random.default_rng(0)
    confidence = random.uniform(0.05, 1, 300)
    correct = random.random(300) < 0.3 + 0.4 * confidence
    grid = (np.arange(2000)[:, None] + 0.5) / 2000

    def error(sigma):
        images = [sign * confidence + shift for sign in (1, -1) for shift in (-2, 0, 2)]
        kernel = sum(norm.pdf(grid, each, sigma) for each in images)
        return np.abs(kernel @ (correct - confidence) / 300).mean()

    expected = brentq(lambda sigma: error(sigma) - sigma, 0.01, 0.5)
    assert smooth_ece(confidence, correct) == pytest.approx(expected, abs=1e-4)


def test_classwise_ece_counts_every_classs_probability():
    probabilities = np.array([[0.6, 0.3, 0.1], [0.1, 0.8, 0.1]])
    by_class = [(0.4 + 0.1) / 2, (0.3 + 0.2) / 2, 0.1]
    found = classwise_ece(
        ScoredSet(Predictions(np.log(probabilities), labels=np.array([0, 1]))), 15
    )
    assert found == pytest.approx(np.mean(by_class))


def test_risk_against_coverage():
    assert risks([3, 1, 2, 4], [1, 1, 0, 0]) == pytest.approx([0, 1 / 2, 1 / 3, 2 / 4])


def test_tied_samples_share_their_errors():
    assert risks([0, 1, 1], [1, 0, 1]) == pytest.approx([0, 1 / 4, 1 / 3])
    assert risks([0, 1, 1], [1, 1, 0]) == pytest.approx([0, 1 / 4, 1 / 3])


def test_the_noise_floor_of_one_bin_is_a_binomials_mean_deviation():
    hits = np.arange(1001)
    expected = binom.pmf(hits, 1000, 0.7) @ np.abs(hits / 1000 - 0.7)
    assert noise_floor(np.full(1000, 0.7), 15)["mean"] == pytest.approx(expected, rel=0.12)


def test_the_noise_floors_range_holds_a_calibrated_models_ece_95_times_in_100():
    assert 0.93 <= floor_coverage(1000, 500) <= 0.97


@pytest.mark.parametrize("temperature", [1, 0.01])
def test_entropy_keeps_its_ranking_at_any_temperature(temperature):
    logits = np.float32([[margin, 0] for margin in (0, 1, 7, 9, 20, 900)])
    scored = with_ood_scores(Predictions(logits, temperature=temperature))
    assert (np.diff(scored.ood_scores["entropy"]) < 0).all()
    expected = entropy(softmax(np.float64(logits[:3]), axis=1), axis=1)
    assert np.exp(with_ood_scores(Predictions(logits[:3])).ood_scores["entropy"]) == pytest.approx(
        expected
    )
