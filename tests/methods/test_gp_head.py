import numpy as np
import pytest
import torch

from calibrant.io.storage.predictions import Predictions
from calibrant.methods.gp_head import GaussianProcessHead, Settings
from calibrant.posthoc.mean_field import choose_factor, mean_field
from calibrant.training.progress import Progress
from calibrant.training.run import build_trainer
from tests.support.saved import confident, evaluate, rows, save_study
from tests.support.texts import corpus, write_encoder
from tests.support.training import digits, make_plan

CPU = torch.device("cpu")


def head(width=4, **settings):
    torch.manual_seed(0)
    return GaussianProcessHead(width, 3, Settings(**settings))


@pytest.mark.parametrize("length_scale", [1.0, 3.0])
def test_the_features_approximate_a_gaussian_kernel(length_scale):
    """E[2·cos(wx + b)·cos(wy + b)] = exp(−s²‖x − y‖²/2) for w ~ N(0, s²) (Rahimi and Recht)."""
    gp = head(features=3000, layer_norm=False, length_scale=length_scale)
    x = torch.randn(6, 4)
    phi = gp.random_features(x)
    expected = (-torch.cdist(x, x).square() / (4 * length_scale**2)).exp()
    torch.testing.assert_close(2 * phi @ phi.T / 3000, expected, atol=0.06, rtol=0)


def test_the_variance_is_a_gaussian_process_regressions(device):
    """In function space: k(x, x) − k(x, X)·(K + ridge·I)⁻¹·k(X, x)."""
    gp = head(features=32, ridge=0.3, amplitude=0.5).to(device)
    train, test = torch.randn(50, 4, device=device), torch.randn(7, 4, device=device)
    gp.fit_precision([test])  # A second fit starts afresh.
    gp.variance(test)
    gp.fit_precision(train.split(16))
    with torch.no_grad():
        a, b = (gp.random_features(x).double().cpu().numpy() for x in (train, test))
        found = gp.variance(test).cpu()
    expected = b @ b.T - b @ a.T @ np.linalg.solve(a @ a.T + 0.3 * np.eye(50), a @ b.T)
    np.testing.assert_allclose(found, expected.diagonal(), rtol=1e-4)


def test_the_output_layer_learns_and_the_random_features_do_not():
    trainer = build_trainer(make_plan("tgp", epochs=1), 0, digits()["train"], CPU)
    before = {name: each.clone() for name, each in trainer.model.head.state_dict().items()}
    trainer.fit(trainer.train, Progress())
    after = trainer.model.head.state_dict()
    kept = {name for name in before if torch.equal(before[name], after[name])}
    assert kept == {"frequencies", "phases"}


def test_the_precision_holds_each_training_sample_once_and_unaugmented():
    plan = make_plan("gp_head", epochs=1, batch_size=50, crop_padding=2, flip=True)
    trainer = build_trainer(plan, 0, digits()["train"], CPU)
    trainer.fit(trainer.train, Progress())
    model = trainer.model.eval()
    (batch,) = trainer.train.in_order(1000)
    phi = model.head.random_features(model.backbone(batch.inputs)).double()
    expected = torch.eye(128) + phi.T @ phi
    torch.testing.assert_close(model.head.precision, expected, atol=1e-3, rtol=0)


def test_it_learns_on_bert_and_is_less_sure_of_strange_features(tmp_path):
    encoder = {"pretrained": str(write_encoder(tmp_path)), "max_tokens": 16}
    plan = make_plan("gp_head", {"name": "encoder", "settings": encoder}, epochs=10)
    trainer = build_trainer(plan, 0, corpus(192), CPU)
    assert trainer.fit(trainer.train, Progress()).history[-1].validation["accuracy"] > 0.9
    (batch,) = trainer.train.in_order(192)
    seen = trainer.method.predictor(trainer.model.eval(), {})(batch.inputs).variance
    assert 3 * seen.median() < trainer.model.head.variance(torch.randn(50, 16)).median()


def test_mean_field_logits():
    raw = Predictions(np.float32([[6, 0], [6, 3]]), variance=np.float32([0.15, 0.4]))
    np.testing.assert_allclose(mean_field(raw, 20).logits, [[3, 0], [2, 1]], rtol=1e-6)


def with_variance(margin, right):
    plain = confident(margin, right)
    return Predictions(plain.logits, labels=plain.labels, variance=np.ones(10, np.float32))


def test_the_factor_is_chosen_on_validation_data_alone(tmp_path):
    """With 8 of 10 right among 3 classes the best margin is log 8, which a factor of 8 gives."""
    validation, test = with_variance(3 * np.log(8), 8), with_variance(3 * np.log(8), 10)
    assert choose_factor(test, [1, 3, 8, 50]) == 1
    study = save_study(tmp_path, {"gp_head": [{"validation": validation, "test": test}]})
    mean = rows(evaluate(study))["gp_head"].mean
    assert mean["factor"] == 8
    assert mean["nll"] == pytest.approx(-np.log(0.8), abs=1e-6)
