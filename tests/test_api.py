import re

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.metrics import brier_score_loss, log_loss

from calibrant import api, nn
from tests.support.studies import ROOT

LABELS = [0] * 8 + [1, 2]


def test_metrics_agree_with_scikit_learn_over_many_pieces():
    random = np.random.default_rng(0)
    labels = random.integers(50, size=5000)
    logits = np.float32(3 * random.normal(size=(5000, 50)) + 6 * np.eye(50)[labels])
    temperature = api.fit_temperature(logits, labels)

    def expected(scale):
        return softmax(np.float64(logits) / scale, axis=1)

    found = api.metrics(torch.tensor(logits, requires_grad=True), labels, temperature=temperature)
    assert found["nll"] == pytest.approx(log_loss(labels, expected(temperature)))
    assert found["brier"] == pytest.approx(brier_score_loss(labels, expected(temperature)))
    assert all(found["nll"] < log_loss(labels, expected(temperature * f)) for f in (0.999, 1.001))
    np.testing.assert_allclose(api.probabilities(logits, temperature=2), expected(2), atol=1e-14)


def test_a_temperature_that_means_little_warns():
    assert api.fit_temperature([[8, 0, 0]] * 10, LABELS) == pytest.approx(3.8472, abs=1e-4)
    with pytest.warns(UserWarning, match="every validation sample is right"):
        api.fit_temperature([[8, 0]], [0])


@pytest.mark.parametrize("name", ["ts", "svs", "sms", "platt", "isotonic"])
def test_a_saved_calibrator_gives_the_same_probabilities(tmp_path, name):
    logits = np.random.default_rng(0).normal(size=(50, 2)) + np.eye(2)[np.arange(50) % 2]
    fitted = api.fit_calibrator(logits, np.arange(50) % 2, name=name)
    fitted.save(path := str(tmp_path / "saved"))
    loaded = api.load_calibrator(path)
    assert np.array_equal(loaded.probabilities(logits), fitted.probabilities(logits))
    with pytest.raises(api.CalibrantError, match="3 classes, and the fit had 2"):
        loaded.probabilities([[1, 2, 3]])


def test_a_file_that_is_no_calibrator_is_named(tmp_path):
    np.savez(tmp_path / "other.npz", format_version=1)
    (tmp_path / "text").write_text("ts")
    for name, words in {"other.npz": "no saved", "text": "no saved", "gone": "missing"}.items():
        with pytest.raises(api.CalibrantError, match=f"{name} is {words}"):
            api.load_calibrator(tmp_path / name)


@pytest.mark.parametrize(
    ("logits", "labels", "words"),
    [
        ([[0, 1], [np.nan, 0]], [0, 1], "row 1"),
        ([[0, 1], [1, 0]], [0, -1], "row 1: -1 is no index"),
        ([[0, 1]], [0, 1], "must be 1 class indices"),
        ([0.2, 0.8], [0, 1], "shape"),
    ],
)
def test_bad_input_is_refused(logits, labels, words):
    with pytest.raises(api.CalibrantError, match=words):
        api.full_metrics(logits, labels)


@pytest.mark.parametrize(
    ("penalty", "logits", "expected"),
    [
        (nn.L1Penalty(2), [[3.0, -4]], 14),
        (nn.L2Penalty(2), [[3.0, -4]], 25),
        # With one class, every direction is ±1.
        (nn.PERPenalty(1), [[1.0]], 1.1666309412),
        (nn.SlicedWassersteinPenalty(1), [[-1.0], [1.0]], 2 * 0.53538),
    ],
)
def test_the_penalties_are_modules(penalty, logits, expected):
    assert penalty(torch.tensor(logits).bfloat16()).item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_examples_in_the_docs_run_and_every_public_name_is_there():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in (*api.__all__, *nn.__all__) if name not in page] == []
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        if "load_export" not in example:
            exec(example, names)
    assert names["after"]["ece"] < names["before"]["ece"]
    assert names["attention"].qv.weight.grad.any()
