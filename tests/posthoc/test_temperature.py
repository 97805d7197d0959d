import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

from calibrant.posthoc.calibrators.ts import fit_temperature

LABELS = [0] * 8 + [1, 2]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("offset", [0, 100])
@pytest.mark.parametrize(("top", "expected"), [(8, 3.8472), (0.5, 0.24045)])
def test_known_temperatures(top, expected, offset, dtype):
    fitted = fit_temperature(np.array([[top, 0, 0]] * 10, dtype=dtype) + offset, LABELS)
    assert fitted.value == pytest.approx(expected, rel=2e-5)
    assert fitted.warning is None


@pytest.mark.parametrize("top", [0.001, 8, 5000])
@pytest.mark.parametrize(("label", "word", "bound"), [(0, "right", 0.01), (1, "wrong", 100)])
def test_all_right_or_all_wrong_is_bounded_and_warned_of(top, label, word, bound):
    fitted = fit_temperature([[top, 0, 0]] * 10, [label] * 10)
    assert fitted.value == bound
    assert f"every validation sample is {word}" in fitted.warning


def test_all_wrong_is_warned_of_when_the_optimum_is_inside_the_bounds():
    fitted = fit_temperature([[5, 4, -20]] * 10, [1] * 10)
    assert 0.01 < fitted.value < 100
    assert "wrong" in fitted.warning


def test_stopping_at_a_bound_is_warned_of():
    assert "bound" in fit_temperature([[8000, 0, 0]] * 10, LABELS).warning


def test_uniform_predictions_are_left_alone():
    assert fit_temperature(np.ones((10, 3)), LABELS).value == 1


def test_a_class_of_probability_zero_changes_nothing():
    assert fit_temperature([[8, 0, 0, -np.inf]] * 10, LABELS).value == pytest.approx(3.8472, 2e-5)


def test_the_temperature_that_made_the_labels_is_found():
    generator = np.random.default_rng(0)
    logits = 5 * generator.normal(size=(20_000, 4))
    labels = generator.multinomial(1, softmax(logits / 2.5, axis=1)).argmax(axis=1)
    assert fit_temperature(logits, labels).value == pytest.approx(2.5, rel=0.03)


@given(st.integers(0, 10_000), st.floats(0.01, 300))
def test_no_temperature_has_a_lower_nll(seed, scale):
    generator = np.random.default_rng(seed)
    labels = generator.integers(3, size=30)
    logits = scale * (generator.normal(size=(30, 3)) + np.eye(3)[labels])

    def nll(temperature):
        return -log_softmax(logits / temperature, axis=1)[np.arange(30), labels].mean()

    best_on_grid = min(map(nll, np.geomspace(0.01, 100, 41)))
    assert nll(fit_temperature(logits, labels).value) <= best_on_grid + 1e-9
