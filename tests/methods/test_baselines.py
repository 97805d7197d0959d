import re

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.special import log_softmax

from calibrant.batches import Batch
from calibrant.io.storage.training_plan import PartSpec
from calibrant.methods._composed import Method
from tests.support.studies import ROOT

LOGITS = np.array([[2.0, -1, 0.5], [0, 3, 1]])
LABELS = np.array([0, 2])
ONE_HOT = np.eye(3)[LABELS]


def method(name, coefficient):
    return Method.from_plan([PartSpec(name, {"coefficient": coefficient})], 3)


def loss(name, coefficient, logits=LOGITS, soft_labels=None):
    batch = Batch(None, torch.tensor(LABELS), soft_labels)
    return method(name, coefficient).objective(torch.as_tensor(logits), batch)


def test_label_smoothing():
    targets = 0.7 * ONE_HOT + 0.3 / 3
    expected = -(targets * log_softmax(LOGITS, axis=1)).sum(axis=1).mean()
    assert loss("label_smoothing", 0.3).item() == pytest.approx(expected)


@pytest.mark.parametrize("gamma", [0, 0.5, 3])
def test_focal_loss(gamma):
    p = np.exp(log_softmax(LOGITS, axis=1))[[0, 1], LABELS]
    expected = np.mean(-((1 - p) ** gamma) * np.log(p))
    assert loss("focal", gamma).item() == pytest.approx(expected)
    assert loss("focal", gamma, soft_labels=torch.tensor(ONE_HOT)).item() == pytest.approx(expected)


def test_focal_loss_has_a_gradient_at_a_certain_prediction():
    logits = torch.tensor(200 * ONE_HOT, dtype=torch.float32, requires_grad=True)
    loss("focal", 0.5, logits).backward()
    assert logits.grad.isfinite().all()


def test_logit_norm_sees_only_the_direction():
    unit = LOGITS / np.linalg.norm(LOGITS, axis=1, keepdims=True)
    expected = -log_softmax(unit / 0.04, axis=1)[[0, 1], LABELS].mean()
    assert loss("logit_norm", 0.04).item() == pytest.approx(expected)
    assert loss("logit_norm", 0.04, 50 * LOGITS).item() == pytest.approx(expected)


def test_mixup_mixes_inputs_and_labels_alike_with_beta_weights():
    torch.manual_seed(0)
    mixup, weights = method("mixup", 0.4), []
    for _ in range(500):
        mixed = mixup.prepare(Batch(torch.eye(3), torch.arange(3)))
        assert torch.equal(mixed.inputs, mixed.targets)
        assert torch.allclose(mixed.targets.sum(dim=1), torch.ones(3))
        weights.append(1 - mixed.targets[0, 0].item())
    assert stats.kstest(weights, lambda w: 2 * stats.beta(0.4, 0.4).cdf(w)).pvalue > 0.01


@pytest.mark.slow
def test_the_manuals_example_trains_only_its_own_runs(study):
    source = re.search(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)[1]
    study.add_method("confidence_penalty", source)
    study.set("runs", ["vanilla", "per=0.1", "confidence_penalty=0.5"])
    assert study.repro().trained == {"confidence_penalty=0.5-0"}
    rows = study.means()
    assert rows["confidence_penalty"]["logit_norm"] < rows["vanilla"]["logit_norm"]
