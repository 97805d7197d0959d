"""SNGP's and DUE's bounds, DUQ's kernels and DUE's head."""

import math

import pytest
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy

from calibrant.batches import Batch
from calibrant.errors import CalibrantError
from calibrant.methods import duq, spectral_batch_norm, variational_gp
from calibrant.methods.spectral_norm import bound_layer


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_a_layer_within_its_bound_is_unchanged():
    layer = nn.Linear(4, 4)
    layer.weight.data = 0.5 * torch.eye(4)
    bound_layer(layer, (4,), 0.95)
    assert torch.equal(layer.weight, 0.5 * torch.eye(4))


def test_a_layer_beyond_its_bound_is_scaled_to_it():
    layer = nn.Linear(3, 3)
    layer.weight.data = torch.diag(torch.tensor([4.0, 2, 1]))
    bound_layer(layer, (3,), 2)
    torch.testing.assert_close(layer.weight, torch.diag(torch.tensor([2.0, 1, 0.5])))


def test_a_convolution_is_bounded_as_an_operator():
    """The reshaped kernel has a norm of 3, and dividing by that would leave a gain of 3."""
    layer = nn.Conv2d(1, 1, 3, padding=1, bias=False)
    nn.init.ones_(layer.weight)
    bound_layer(layer, (1, 16, 16), 1)
    image = torch.ones(1, 1, 16, 16)
    assert 0.9 < layer(image).norm() / image.norm() < 1.02


def test_a_strided_convolution_meets_its_matrixs_largest_singular_value():
    layer = nn.Conv2d(2, 3, 3, stride=2, padding=1, bias=False)
    bound_layer(layer, (2, 6, 6), 0.1)
    for _ in range(200):
        matrix = layer(torch.eye(72).view(72, 2, 6, 6)).flatten(1)
    assert torch.linalg.matrix_norm(matrix, 2).item() == pytest.approx(0.1, rel=0.01)


def test_batch_norms_gain_is_bounded():
    net = nn.Sequential(nn.BatchNorm2d(2, eps=1e-12))
    net[0].running_var.copy_(torch.tensor([0.01, 1]))
    spectral_batch_norm.SpectralBatchNorm(spectral_batch_norm.Settings(coefficient=3)).adapt(net)
    assert net.eval()(torch.ones(1, 2, 1, 1)).flatten().tolist() == pytest.approx([3, 0.3])


def plain_duq(**settings):
    """Two classes in the plane, with W = I and centroids at (0, 0) and (1, 0)."""
    part = duq.DUQ(duq.Settings(**settings))
    head = part.head(2, 2)
    head.weight.data = torch.eye(2).repeat(2, 1, 1)
    head.centroids.copy_(torch.tensor([[0.0, 0], [1, 0]]))
    return part, head


def test_duqs_kernels_loss_and_gradient_penalty():
    part, head = plain_duq(sigma=0.5, coefficient=0.3)
    batch = part.prepare(Batch(torch.tensor([[2.0, 0]]), torch.tensor([1])), 2)
    logits = head(batch.inputs)
    # K = exp(−d²) here, so the slope of ΣK is 2·2·e⁻⁴ + 2·1·e⁻¹.
    kernels = torch.tensor([[math.exp(-4), math.exp(-1)]])
    torch.testing.assert_close(logits.exp(), kernels)
    expected = binary_cross_entropy(kernels, torch.tensor([[0.0, 1]]))
    torch.testing.assert_close(part.loss(logits, batch), expected)
    slope = 4 * math.exp(-4) + 2 * math.exp(-1)
    assert part.penalty(logits, batch).item() == pytest.approx(0.3 * (slope - 1) ** 2, rel=1e-5)


def test_duqs_centroids_move_to_their_classes_means_and_an_absent_class_stays():
    _, head = plain_duq(gamma=0.5)
    for _ in range(300):
        head.move_centroids(torch.tensor([[2.0, 4], [4, 6]]), torch.tensor([[1.0, 0], [1, 0]]))
    torch.testing.assert_close(head.centroids, torch.tensor([[3.0, 5], [1, 0]]))


def test_duq_still_learns_from_a_sample_whose_kernels_underflow():
    part, head = plain_duq(sigma=0.01)
    batch = Batch(torch.tensor([[50.0, 0]]), torch.tensor([1]))
    part.loss(head(batch.inputs), batch).backward()
    assert 0 < head.weight.grad.norm() < math.inf


def test_dues_head_starts_at_the_clusters_and_their_mean_distance():
    head = variational_gp.VariationalHead(2, 2, points=2)
    head.start_from(torch.tensor([[0.0, 0], [0, 0], [3, 4], [3, 4]]))
    assert sorted(head.gp.variational_strategy.inducing_points.tolist()) == [[0, 0], [3, 4]]
    assert head.gp.kernel.base_kernel.lengthscale.flatten().tolist() == pytest.approx([20 / 6] * 2)
    with pytest.raises(CalibrantError, match="2 inducing points cannot start from 1"):
        head.start_from(torch.zeros(1, 2))


def test_dues_loss_is_gpytorchs_elbo(monkeypatch):
    gpytorch = variational_gp.gpytorch
    monkeypatch.setattr(variational_gp, "TRAINING_DRAWS", 20_000)
    part = variational_gp.VariationalGPHead(variational_gp.Settings())
    head, part._train_size = part.head(2, 3), 20
    batch = Batch(torch.randn(5, 2), torch.tensor([0, 1, 2, 0, 1]))
    head(batch.inputs)  # gpytorch initialises its posterior at the first call.
    head.gp.variational_strategy._variational_distribution.variational_mean.data.normal_()
    found = part.loss(head(batch.inputs), batch)
    latent = head.gp(batch.inputs)
    independent = gpytorch.distributions.MultitaskMultivariateNormal.from_batch_mvn(latent)
    divergence = head.gp.variational_strategy.kl_divergence().sum()
    likelihood = gpytorch.likelihoods.SoftmaxLikelihood(num_classes=3, mixing_weights=False)
    with gpytorch.settings.num_likelihood_samples(20_000):
        fit = likelihood.expected_log_prob(batch.labels, independent).mean()
    assert found.item() == pytest.approx((divergence / 20 - fit).item(), abs=0.02)
