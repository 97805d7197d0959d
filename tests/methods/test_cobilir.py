import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from calibrant.io.storage.training_plan import ModelSpec, PartSpec
from calibrant.methods._composed import Method
from calibrant.methods.cobilir import CoBiLiRAttention, attend

IMAGENET = {"shape": [224, 224, 3], "mean": [0.5] * 3}


def pairwise(layer, x):
    """Equation 3 of Ye, Ma and Cao, a sample and a head at a time."""
    width = x.shape[2]
    outputs = []
    for tokens in x:
        queries, values = (tokens @ layer.qv.weight.T).split(width, dim=1)
        heads = []
        for q, v in zip(queries.chunk(layer.heads, 1), values.chunk(layer.heads, 1), strict=True):
            distances = (q[:, None] - q[None]).square().sum(dim=2)
            scale = q.square().sum().sqrt() * tokens.norm(dim=1).max() + 1e-6
            heads.append((-layer.alpha * distances / scale).softmax(dim=1) @ v)
        outputs.append(torch.cat(heads, dim=1) @ layer.out.weight.T + layer.out.bias)
    return torch.stack(outputs)


def build(alpha=100.0, **settings):
    method = Method.from_plan([PartSpec("cobilir", {"coefficient": alpha})], 10)
    spec = ModelSpec("vit", {"patch": 16, **settings})
    return method.build_model(spec, IMAGENET).backbone


@pytest.mark.parametrize(("width", "heads", "alpha"), [(16, 2, 100), (21, 3, 5), (6, 6, 30)])
def test_values_and_gradients_are_the_pairwise_equations(width, heads, alpha, device):
    torch.manual_seed(0)
    layer = CoBiLiRAttention(width, heads, alpha).to(device, torch.float64)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    x = torch.randn(3, 9, width, dtype=torch.float64, device=device, requires_grad=True)
    found, expected = layer(x), pairwise(layer, x)
    torch.testing.assert_close(found, expected, atol=1e-11, rtol=0)
    direction, leaves = torch.randn_like(found), [x, *layer.parameters()]
    ours, theirs = (torch.autograd.grad(each, leaves, direction) for each in (found, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-10, rtol=0)


def test_it_runs_through_a_fused_kernel(device):
    layer = CoBiLiRAttention(192, 3, 100).to(device)
    x = torch.randn(2, 197, 192, device=device)
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]):
        torch.testing.assert_close(layer(x), pairwise(layer, x), atol=1e-4, rtol=0)


@pytest.mark.parametrize("shared", [0, 5], ids=["spread", "far from the origin"])
def test_bfloat16_costs_under_two_percent_at_197_tokens(shared, device):
    torch.manual_seed(0)
    queries, values = torch.randn(2, 2, 3, 197, 64, device=device).bfloat16()
    queries, longest = queries + shared, torch.full((2,), 192**0.5, device=device)
    exact = attend(queries.double(), values.double(), 100, longest.double())
    error = attend(queries, values, 100, longest).double() - exact
    assert error.norm() / exact.norm() < 0.02


def test_equal_tokens_have_a_finite_gradient():
    x = torch.zeros(1, 4, 8, requires_grad=True)
    CoBiLiRAttention(8, 2, 100)(x).sum().backward()
    assert x.grad.isfinite().all()


@pytest.mark.parametrize(("size", "count"), [("ti", 5_075_136), ("s", 19_882_368)])
def test_the_backbones_have_the_authors_parameter_counts(size, count):
    assert sum(parameter.numel() for parameter in build(size=size).parameters()) == count


def test_alpha_reaches_every_block():
    torch.manual_seed(0)
    low = build(7.0, size="mini")
    high = build(700.0, size="mini")
    high.load_state_dict(low.state_dict())
    x = torch.randn(2, 5, 64)
    assert [block.attn.alpha for block in low.transformer.blocks] == [7] * 4
    for first, second in zip(low.transformer.blocks, high.transformer.blocks, strict=True):
        assert not torch.allclose(first(x), second(x), atol=1e-3)


def test_parts_named_before_it_still_reach_its_layers():
    parts = {"spectral_norm": 3, "mc_dropout": 0.2, "cobilir": 10}
    specs = [PartSpec(name, {"coefficient": value}) for name, value in parts.items()]
    spec = ModelSpec("vit", {"patch": 112})
    attention = (
        Method.from_plan(specs, 2).build_model(spec, IMAGENET).backbone.transformer.blocks[0].attn
    )
    assert torch.nn.utils.parametrize.is_parametrized(attention.qv)
    assert attention.dropout.p == 0.2
