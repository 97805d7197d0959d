"""Each calibrator against an independent implementation."""

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from calibrant import api
from calibrant.posthoc.calibrators import _structured


def skewed(size, classes, seed=0):
    """Overconfident, with a bias and a scale for each class, and some mixing between them."""
    random, model = np.random.default_rng(seed), np.random.default_rng(classes)
    labels = random.integers(classes, size=size)
    calibrated = 2 * (random.normal(size=(size, classes)) + 2 * np.eye(classes)[labels])
    mixing = np.diag(model.uniform(1, 3, classes)) + model.normal(0, 0.2, (classes, classes))
    return calibrated @ mixing + model.normal(0, 2, classes), labels


@pytest.mark.parametrize("name", ["svs", "sms"])
def test_structured_scaling_minimises_the_papers_objective(name):
    (logits, labels), n, k = skewed(1500, 6), 1500, 6
    scaled = softmax(logits / api.fit_temperature(logits, labels), axis=1)
    x = torch.tensor(np.log((n * scaled + 1 / k) / (n + 1)))
    v, b, m = (torch.zeros(s, dtype=torch.float64, requires_grad=True) for s in (k, k, (k, k)))
    optimiser = torch.optim.LBFGS(
        [v, b, m], max_iter=2000, tolerance_change=1e-15, line_search_fn="strong_wolfe"
    )

    def corrected():
        return x + v * x + b + (name == "sms") * x @ (m * (1 - torch.eye(k))).T

    def objective():
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(corrected(), torch.tensor(labels))
        loss += k / n * (v @ v + b @ b) + k * (k - 1) / n * m.square().sum()
        loss.backward()
        return loss

    optimiser.step(objective)
    ours = api.fit_calibrator(logits, labels, name=name).probabilities(logits)
    np.testing.assert_allclose(ours, corrected().softmax(1).detach(), atol=3e-4)


def test_a_fit_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(_structured, "MOST_STEPS", 2)
    with pytest.warns(UserWarning, match="had not converged"):
        api.fit_calibrator(*skewed(500, 4), name="sms")


def test_platt_scaling_is_scikit_learns_logistic_regression():
    (logits, labels), (new, _) = skewed(800, 2), skewed(100, 2, seed=1)
    oracle = LogisticRegression(C=np.inf, tol=1e-12).fit(np.diff(logits), labels)
    ours = api.fit_calibrator(logits, labels, name="platt").probabilities(new)
    np.testing.assert_allclose(ours, oracle.predict_proba(np.diff(new)), atol=1e-7)


def test_separable_samples_get_platts_softened_labels_and_a_warning():
    with pytest.warns(UserWarning, match="separates"):
        fitted = api.fit_calibrator([[1, 0]] * 3 + [[0, 1]] * 8, [0] * 3 + [1] * 8, name="platt")
    assert fitted.probabilities([[1, 0], [0, 1]])[:, 1] == pytest.approx([1 / 5, 9 / 10])


def test_isotonic_regression_is_scikit_learns_kept_off_0_and_1():
    (logits, labels), (new, _) = skewed(800, 2), skewed(300, 2, seed=1)
    logits, new = (logits / 4).round(1), new / 4
    oracle = IsotonicRegression(out_of_bounds="clip").fit(expit(np.diff(logits)), labels)
    expected = oracle.predict(expit(np.diff(new))).clip(1 / 1602, 1 - 1 / 1602)
    ours = api.fit_calibrator(logits, labels, name="isotonic").probabilities(new)
    np.testing.assert_allclose(ours[:, 1], expected, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["svs", "sms"])
def test_structured_scaling_agrees_with_its_authors_library(name):
    from probmetrics import calibrators

    (logits, labels), (new, _) = skewed(3000, 8), skewed(500, 8, seed=1)
    oracle = getattr(calibrators, f"{name.upper()}Calibrator")()
    oracle.fit(softmax(logits, axis=1), labels)
    ours = api.fit_calibrator(logits, labels, name=name).probabilities(new)
    np.testing.assert_allclose(ours, oracle.predict_proba(softmax(new, axis=1)), atol=2e-3)
