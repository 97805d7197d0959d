import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from calibrant.batches import Batch
from calibrant.io.storage.training_plan import PartSpec
from calibrant.methods._composed import Method
from calibrant.methods._projections import project
from calibrant.methods.per import point_to_normal
from calibrant.methods.sw1 import distance_to_normal

samples = st.lists(st.floats(-30, 30), min_size=1, max_size=12)


def double(values):
    return torch.tensor(values, dtype=torch.float64)


def penalty(name, logits, **settings):
    method = Method.from_plan([PartSpec(name, {"coefficient": 1, **settings})], 2)
    torch.manual_seed(0)
    return method.parts[name].penalty(logits, Batch(None, torch.zeros(len(logits))))


def test_g_at_known_points():
    expected = [0.7978845608, 1.1666309412, 2.0169814052]
    assert point_to_normal(double([0, 1, 2])).tolist() == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("points", "expected"), [([0], 0.79788), ([-1, 1], 0.53538), ([2, -1, 0.5], 0.62308)]
)
def test_w1_at_known_points(points, expected):
    assert distance_to_normal(double(points)).item() == pytest.approx(expected, abs=5e-6)


@given(samples)
def test_w1_is_the_area_between_the_distribution_functions(points):
    grid = np.linspace(-31, 31, 124_001)
    gap = np.abs(np.searchsorted(np.sort(points), grid) / len(points) - stats.norm.cdf(grid))
    expected = integrate.trapezoid(gap, grid)
    assert distance_to_normal(double(points)).item() == pytest.approx(expected, abs=1e-3)


@given(samples)
def test_per_bounds_sw1_from_above(points):
    assert point_to_normal(double(points)).mean() >= distance_to_normal(double(points)) - 1e-12


@pytest.mark.parametrize("function", [point_to_normal, distance_to_normal])
def test_gradients_match_finite_differences(function):
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(function, 2 * torch.randn(3, 7).double().requires_grad_())


def test_w1_in_float32_is_right_at_every_batch_size(device):
    torch.manual_seed(0)
    for count in [*range(1, 130), 4096]:
        points = 3 * torch.randn(count)
        exact = distance_to_normal(points.double()).item()
        assert distance_to_normal(points.to(device)).item() == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("l1", {}, (6 + 4) / 2),
        ("l1", {"reduction": "mean"}, (6 + 4) / 6),
        ("l2", {}, (14 + 16) / 6),
        ("l2", {"reduction": "sum", "coefficient": 0.1}, 0.1 * (14 + 16) / 2),
    ],
)
def test_norm_penalties(name, settings, expected):
    logits = torch.tensor([[1.0, -2, 3], [0, 4, 0]])
    assert penalty(name, logits, **settings).item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("per", {}, 1.1666309412),
        ("per", {"reduction": "sum"}, 2 * 1.1666309412),
        ("sw1", {}, 2 * 0.53538),
        ("sw1", {"reduction": "mean", "coefficient": 3}, 3 * 0.53538),
    ],
)
def test_sliced_penalties_in_one_dimension(name, settings, expected):
    """There the only directions are +1 and -1."""
    logits = torch.tensor([[-1.0], [1.0]])
    assert penalty(name, logits, **settings).item() == pytest.approx(expected, abs=2e-5)


def test_directions_are_uniform_on_the_sphere_and_new_each_time():
    torch.manual_seed(0)
    directions = project(torch.eye(3), 5000)
    assert torch.allclose(directions.norm(dim=1), torch.ones(5000))
    # Archimedes: on the sphere in three dimensions, each coordinate is uniform.
    assert stats.kstest(directions[:, 0], stats.uniform(-1, 2).cdf).pvalue > 0.01
    assert not torch.equal(directions, project(torch.eye(3), 5000))


def test_the_objective_is_cross_entropy_plus_every_penalty():
    specs = [PartSpec(name, {"coefficient": 0.5}) for name in ("l1", "l2")]
    loss = Method.from_plan(specs, 2).objective(
        torch.tensor([[2.0, 0]]), Batch(None, torch.tensor([1]))
    )
    assert loss.item() == pytest.approx(np.log(np.exp(2) + 1) + 0.5 * 2 + 0.5 * 2)
