import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import brier_score_loss, log_loss

from calibrant.io.storage.predictions import Predictions
from calibrant.metrics.calibration import Bins
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.summary import classification_metrics


def measure(logits, labels, bins=15):
    predictions = Predictions(np.asarray(logits), labels=np.asarray(labels))
    return classification_metrics(ScoredSet(predictions), bins)


def test_a_confidence_of_one_gets_no_bin_of_its_own():
    assert Bins.of([0.96, 0.96, 1, 1], [1, 1, 1, 0], 15).ece() == pytest.approx(0.23)


def test_ece_is_top_label_with_two_classes_too():
    logits = np.log([[0.7, 0.3], [0.7, 0.3], [0.3, 0.7], [0.3, 0.7]])
    assert measure(logits, [0, 0, 0, 1])["ece"] == pytest.approx(0.05)


def test_a_class_may_be_absent():
    assert measure(np.log([[0.6, 0.3, 0.1], [0.1, 0.8, 0.1]]), [0, 1])["ece"] == pytest.approx(0.3)


@pytest.mark.parametrize("bins", [1, 7, 10, 15, 100])
def test_a_bin_holds_its_upper_edge(bins):
    edges = [index / bins for index in range(1, bins + 1)]
    assert Bins.of(edges, [1] * bins, bins).counts.tolist() == [1] * bins


@given(
    st.lists(st.tuples(st.floats(0.01, 0.99), st.booleans()), min_size=1, max_size=40),
    st.integers(1, 20),
)
def test_binned_metrics_follow_their_definitions(samples, count):
    ece = mce = ecd = 0
    for i in range(1, count + 1):
        inside = [(c, right) for c, right in samples if (i - 1) / count < c <= i / count]
        if inside:
            confidence, accuracy = np.mean(inside, axis=0)
            weight = len(inside) / len(samples)
            ece += weight * abs(accuracy - confidence)
            mce = max(mce, abs(accuracy - confidence))
            ecd -= weight * accuracy * math.log(confidence)
            ecd -= weight * (1 - accuracy) * math.log(1 - confidence)
    bins = Bins.of(*zip(*samples, strict=True), count)
    assert (bins.ece(), bins.mce(), bins.ecd()) == pytest.approx((ece, mce, ecd))


def test_scoring_rules_agree_with_scikit_learn():
    generator = np.random.default_rng(0)
    logits, labels = 3 * generator.normal(size=(200, 5)), generator.integers(5, size=200)
    metrics = measure(logits, labels)
    assert metrics["nll"] == pytest.approx(log_loss(labels, softmax(logits, axis=1)))
    one_against_rest = [brier_score_loss(labels == k, softmax(logits, 1)[:, k]) for k in range(5)]
    assert metrics["brier"] == pytest.approx(sum(one_against_rest))
    # Joo and Chung, equations 5 and 6.
    assert metrics["ecd"] <= metrics["nll"]


def test_logit_norm_is_the_root_of_the_mean_square():
    assert measure([[3.0, 4.0], [0.0, 0.0]], [0, 0])["logit_norm"] == pytest.approx(12.5**0.5)


def test_a_certain_mistake_is_neither_clipped_nor_infinite():
    metrics = measure(np.float32([[2000, 0]]), [1])
    assert metrics["nll"] == 2000
    assert metrics["brier"] == 2
    assert math.isfinite(metrics["ecd"])
