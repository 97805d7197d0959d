"""SWAG, evidential learning and BatchEnsemble, against naive versions of their formulas."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.special import digamma, gammaln
from torch import nn

from calibrant.batches import Batch
from calibrant.io.storage.training_plan import ModelSpec, PartSpec
from calibrant.methods import Part, swag
from calibrant.methods._composed import Method
from calibrant.training.checkpoints import Checkpoints
from calibrant.training.progress import Progress
from calibrant.training.run import build_trainer, train_run
from tests.support.texts import write_encoder
from tests.support.training import RESNET, VIT, digits, make_plan

CPU = torch.device("cpu")
FEW = digits()["train"].take(np.arange(128))


def flat(model):
    return torch.cat([each.detach().flatten() for each in model.parameters()])


class Watcher(Part):
    def after_step(self, model, batch):
        self.settings.append((flat(model), self.loop.optimizer.param_groups[0]["lr"]))


def swag_trainer(**settings):
    plan = make_plan("swag", epochs=8, schedule="linear")
    plan.parts[0] = PartSpec("swag", {"passes": 2, "rank": 3} | settings)
    trainer, seen = build_trainer(plan, 0, FEW, CPU), []
    trainer.method.parts["watcher"] = Watcher(seen)
    trainer.method.parts["watcher"].loop = trainer.loop
    return trainer, seen


def test_swag_collects_the_moments_of_the_last_quarter_at_a_constant_rate():
    trainer, seen = swag_trainer()
    for epoch in range(1, 9):
        trainer.run_epoch(epoch, Progress())
    weights, rates = zip(*seen, strict=True)
    assert rates[23:] == pytest.approx([0.2 * (1 - 23 / 32)] * 9)
    assert rates[22] > rates[23]
    # Eight steps are to fill three deviations, so every second one is a snapshot.
    snapshots = torch.stack(weights[25::2]).double()
    mean, variance, deviations = (trainer.model.get_buffer(n).double() for n in swag.MOMENTS)
    torch.testing.assert_close(mean, snapshots.mean(0), atol=1e-6, rtol=0)
    torch.testing.assert_close(variance, snapshots.var(0, correction=0), atol=1e-8, rtol=1e-3)
    latest = torch.stack([snapshots[n] - snapshots[: n + 1].mean(0) for n in (3, 1, 2)])
    torch.testing.assert_close(deviations, latest, atol=1e-6, rtol=0)


def test_swags_draws_have_half_of_each_covariance():
    torch.manual_seed(0)
    mean, variance, deviations = torch.arange(3.0), torch.tensor([1.0, 2, 0]), torch.randn(4, 3)
    draws = torch.stack([swag.draw(mean, variance, deviations) for _ in range(8000)])
    torch.testing.assert_close(draws.mean(0), mean, atol=0.06, rtol=0)
    expected = (variance.diag() + deviations.T @ deviations / 3) / 2
    torch.testing.assert_close(draws.T.cov(), expected, atol=0.08, rtol=0)


def test_swag_averages_networks_that_each_have_their_own_batch_norm_statistics():
    trainer, _ = swag_trainer()
    trainer.fit(trainer.train, Progress())
    model, (batch,) = trainer.model.eval(), trainer.train.in_order(128)
    members = []
    for row in model.swag_draws:
        member, inputs = deepcopy(model), []
        tensors = [*member.parameters(), *(b for n, b in member.named_buffers() if "running" in n)]
        for tensor, values in zip(tensors, row.split([t.numel() for t in tensors]), strict=True):
            tensor.data = values.view(tensor.shape)
        norm = next(each for each in member.modules() if isinstance(each, nn.BatchNorm2d))
        norm.register_forward_pre_hook(lambda _, given, inputs=inputs: inputs.append(given[0]))
        members.append(member(batch.inputs).softmax(1))
        torch.testing.assert_close(norm.running_mean, inputs[0].mean((0, 2, 3)), atol=1e-4, rtol=0)
    found = trainer.method.predictor(model, {})(batch.inputs)
    torch.testing.assert_close(found.logits.exp(), torch.stack(members).mean(0))
    assert found.mutual_information.max() > 0


@pytest.mark.parametrize("stop_after", [7, 8])
def test_swag_resumes_exactly_while_it_collects_and_after(tmp_path, stop_after):
    class Stopping(Checkpoints):
        def save_if_due(self, state):
            if len(state()["history"]) == stop_after:
                super().save_if_due(state)
                raise InterruptedError

    plan = make_plan("swag", epochs=8, keep="best")
    with pytest.raises(InterruptedError):
        train_run(plan, 0, FEW, FEW, CPU, Stopping(tmp_path))
    resumed, record = train_run(plan, 0, FEW, FEW, CPU, Checkpoints(tmp_path))
    whole, _ = train_run(plan, 0, FEW, FEW, CPU)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)
    assert record.kept_epoch is None


@pytest.mark.parametrize(("step", "weight"), [(0, 0), (25, 0.15), (50, 0.3), (99, 0.3)])
def test_the_evidential_loss_and_prediction_are_their_formulas(step, weight):
    torch.manual_seed(0)
    method = Method.from_plan([PartSpec("evidential", {"coefficient": 0.3})], 5)
    part = method.parts["evidential"]
    part.loop = SimpleNamespace(step=step, steps=100)
    head, features, labels = part.head(3, 5), 4 * torch.randn(6, 3), torch.arange(6) % 5
    alphas = np.logaddexp(head[0](features).detach().double().numpy(), 0) + 1
    losses = []
    for alpha, label in zip(alphas, labels.tolist(), strict=True):
        misleading = np.where(np.arange(5) == label, 1, alpha)
        # The flat distribution's density is Γ(K) everywhere.
        divergence = -stats.dirichlet(misleading).entropy() - gammaln(5)
        losses.append(digamma(alpha.sum()) - digamma(alpha[label]) + weight * divergence)
    found = method.objective(head(features), Batch(features, labels))
    assert found.item() == pytest.approx(np.mean(losses), rel=1e-4)
    with torch.no_grad():
        output = method.predictor(head, {})(features)
    np.testing.assert_allclose(output.logits.exp(), alphas / alphas.sum(1)[:, None], rtol=1e-5)
    np.testing.assert_allclose(output.own_score, 5 / alphas.sum(1), rtol=1e-5)
    assert output.ood_score == "vacuity"


@pytest.mark.parametrize("spec", [RESNET, VIT], ids=["resnet", "vit"])
def test_a_member_of_a_batch_ensemble_is_the_network_with_its_own_weights(spec):
    trainer = build_trainer(make_plan("batch_ensemble", spec), 0, FEW, CPU)
    model, inputs = trainer.model.eval(), next(trainer.train.in_order(8)).inputs
    state, members, in_training, variances = model.state_dict(), [], [], {}
    assert {*torch.cat([v.flatten() for k, v in state.items() if "factors" in k]).tolist()} == {
        -1,
        1,
    }
    for member in range(4):
        plain = build_trainer(make_plan("vanilla", spec), 0, FEW, CPU).model.eval()
        plain.load_state_dict(state, strict=False)
        layers = [each for each in plain.modules() if isinstance(each, nn.Linear | nn.Conv2d)]
        for layer, factors in zip(layers, model.backbone.member_factors, strict=True):
            outer = torch.outer(factors.outputs[member], factors.inputs[member]).detach()
            layer.weight.data *= outer.view(*outer.shape, *[1] * (layer.weight.ndim - 2))
        members.append(plain(inputs))
        in_training.append(plain.train()(inputs[member::4]))
        for name, norm in plain.named_modules():
            if isinstance(norm, nn.BatchNorm2d):
                variances[name, member] = norm.running_var
    members = torch.stack(members)
    found = trainer.method.predictor(model, {})(inputs).logits.exp()
    torch.testing.assert_close(found, members.softmax(2).mean(0))
    torch.testing.assert_close(model(inputs), members[0])
    torch.testing.assert_close(model.train()(inputs), torch.stack(in_training, 1).flatten(0, 1))
    for (name, member), variance in variances.items():
        torch.testing.assert_close(model.get_submodule(name).variances[member], variance)


def test_every_member_trains_though_a_micro_batch_has_fewer_samples():
    trainer = build_trainer(make_plan("batch_ensemble", accumulation=16), 0, FEW, CPU)
    trainer.run_epoch(1, Progress())
    for name, tensor in trainer.model.state_dict().items():
        if name.endswith(("member_factors.0.outputs", ".variances")):
            assert (tensor.abs() != 1).any(dim=1).all(), name


def test_with_repeat_every_member_gets_every_sample():
    method = Method.from_plan([PartSpec("batch_ensemble", {"repeat": True, "members": 3})], 10)
    batch = method.prepare(Batch({"ids": torch.tensor([7, 8])}, torch.tensor([1, 2])))
    assert (batch.inputs["ids"].tolist(), batch.labels.tolist()) == (
        [7, 7, 7, 8, 8, 8],
        [1, 1, 1, 2, 2, 2],
    )


def test_a_batch_ensemble_keeps_what_a_pretrained_backbone_knows(tmp_path):
    from calibrant.models import fixed_preprocessing

    spec = ModelSpec("encoder", {"pretrained": str(write_encoder(tmp_path)), "max_tokens": 8})
    method = Method.from_plan([PartSpec("batch_ensemble")], 3)
    state = method.build_model(spec, fixed_preprocessing(spec), pretrained=True).state_dict()
    factors = torch.cat([value.flatten() for key, value in state.items() if "factors" in key])
    assert 0.7 < factors.min() < factors.max() < 1.3
