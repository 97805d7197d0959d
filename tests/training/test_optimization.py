import copy

import pytest
import torch
from torch import nn

from calibrant.config.recipe import Recipe
from calibrant.training.optimization import Updater
from calibrant.training.schedule import learning_rate
from tests.support.training import descend


def small_model(device):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Flatten(), nn.Linear(16, 1))
    return model.to(device, torch.float64, memory_format=torch.channels_last)


@pytest.mark.parametrize("mode", ["coupled", "decoupled", "fixed"])
def test_fused_sgd_follows_the_formula(device, mode):
    model, images = small_model(device), torch.randn(5, 3, 4, 4).double().to(device)
    naive = copy.deepcopy(model)
    recipe = Recipe(epochs=1, weight_decay=0.1, decay_mode=mode, clip_norm=0.05)
    updater = Updater(model, recipe, "float32", device)
    velocities = [0] * 4
    for rate in (0.5, 0.2, 0.1):
        descend(updater, model(images).square().mean(), rate)
        gradients = torch.autograd.grad(naive(images).square().mean(), list(naive.parameters()))
        norm = torch.cat([each.flatten() for each in gradients]).norm().item()
        for index, (weight, gradient) in enumerate(zip(naive.parameters(), gradients, strict=True)):
            gradient = gradient * min(1, 0.05 / norm) + (
                0.1 * weight.data if mode == "coupled" else 0
            )
            velocities[index] = 0.9 * velocities[index] + gradient
            weight.data *= {"coupled": 1, "decoupled": 1 - rate * 0.1, "fixed": 1 - 0.1}[mode]
            weight.data -= rate * velocities[index]
    torch.testing.assert_close(model.state_dict(), naive.state_dict(), atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    ("mode", "plain"), [("coupled", torch.optim.Adam), ("decoupled", torch.optim.AdamW)]
)
def test_fused_adam_equals_the_plain_one(device, mode, plain):
    model, images = small_model(device), torch.randn(5, 3, 4, 4).double().to(device)
    naive = copy.deepcopy(model)
    recipe = Recipe(epochs=1, optimizer="adam", weight_decay=0.1, decay_mode=mode)
    updater = Updater(model, recipe, "float32", device)
    optimizer = plain(naive.parameters(), lr=0.01, weight_decay=0.1, foreach=False)
    for _ in range(3):
        descend(updater, model(images).square().mean(), 0.01)
        optimizer.zero_grad()
        naive(images).square().mean().backward()
        optimizer.step()
    torch.testing.assert_close(model.state_dict(), naive.state_dict())


def test_loss_scaling_survives_an_overflow_in_the_first_step(device):
    model = nn.Linear(1, 1, bias=False).to(device)
    nn.init.ones_(model.weight)
    updater = Updater(model, Recipe(epochs=1, clip_norm=10), "float16", device)
    scale = updater.scaler.get_scale()
    # With this setting, memory that is never written reads as NaN.
    torch.use_deterministic_algorithms(True)
    try:
        descend(updater, model.weight.sum() * torch.inf, 0.1)
        assert (model.weight.item(), updater.scaler.get_scale()) == (1, scale / 2)
        descend(updater, model.weight.sum() * 3, 0.1)
    finally:
        torch.use_deterministic_algorithms(False)
    assert model.weight.item() == pytest.approx(1 - 0.1 * 3)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("clip_norm", [None, 2])
def test_a_later_overflow_leaves_no_trace_in_the_optimiser(device, optimizer, clip_norm):
    def final_weight(precision, gradients):
        model = nn.Linear(1, 1, bias=False).to(device)
        nn.init.ones_(model.weight)
        recipe = Recipe(epochs=1, optimizer=optimizer, clip_norm=clip_norm)
        updater = Updater(model, recipe, precision, device)
        for gradient in gradients:
            descend(updater, model.weight.sum() * gradient, 0.1)
        return model.weight.item()

    scaled = final_weight("float16", [3, torch.inf, -1, 1])
    assert scaled == pytest.approx(final_weight("float32", [3, -1, 1]))


@pytest.mark.parametrize("steps", [10, 1000])
def test_warmup_and_milestones_are_shares_of_the_run(steps):
    recipe = Recipe(epochs=1, learning_rate=0.4, warmup=0.2, milestones=[0.7, 0.9])
    last_of_each_tenth = [learning_rate(recipe, n * steps // 10 - 1, steps) for n in range(1, 11)]
    assert last_of_each_tenth == pytest.approx([0.2, *[0.4] * 6, 0.04, 0.04, 0.004])


def test_the_cosine_schedule_equals_pytorch():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.1)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 8)
    recipe = Recipe(epochs=1, schedule="cosine", warmup=0.2)
    for step in range(2, 10):
        assert learning_rate(recipe, step, 10) == pytest.approx(scheduler.get_last_lr()[0])
        optimizer.step()
        scheduler.step()


def test_the_constant_schedule_ignores_milestones():
    assert learning_rate(Recipe(epochs=1, schedule="constant"), 99, 100) == 0.1


def test_linear_scaling_follows_the_batch_size():
    recipe = Recipe(epochs=1, learning_rate=0.1, batch_size=512, base_batch_size=128)
    assert learning_rate(recipe, 0, 100) == pytest.approx(0.4)


@pytest.mark.parametrize("vectors", [True, False])
def test_the_head_has_its_own_rate_on_the_same_schedule(vectors):
    model = torch.nn.ModuleDict({name: torch.nn.Linear(2, 2) for name in ("backbone", "head")})
    for each in model.parameters():
        torch.nn.init.ones_(each)
    decay = {"weight_decay": 0.5, "decay_mode": "decoupled", "decay_vectors": vectors}
    recipe = Recipe(epochs=1, learning_rate=0.02, head_learning_rate=0.2, **decay)
    updater = Updater(model, recipe, "float32", torch.device("cpu"))
    descend(updater, sum(each.sum() for each in model.parameters()), 0.01)
    for layer, rate in ((model.backbone, 0.01), (model.head, 0.1)):
        assert layer.weight[0, 0].item() == pytest.approx(1 - 0.5 * rate - rate)
        assert layer.bias[0].item() == pytest.approx(1 - 0.5 * rate * vectors - rate)
