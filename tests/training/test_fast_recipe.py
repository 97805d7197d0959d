"""The whitened network, Muon, and what else the fast recipe brings."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import conv2d

from benchmarks.loops import Task
from calibrant.batches.image import ImageBatches
from calibrant.config.recipe import Recipe
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import PartSpec
from calibrant.training.muon import newton_schulz
from calibrant.training.optimization import Updater
from calibrant.training.run import build_trainer, train_run
from calibrant.training.schedule import learning_rate
from tests.support.data_files import noise_images
from tests.support.training import (
    EVERY_METHOD,
    MUON,
    VIT,
    WHITENED,
    descend,
    easy_digits,
    make_plan,
    quick_only,
)

CPU = torch.device("cpu")


def by_singular_values(matrix):
    """The three steps, as the polynomial that they apply to each singular value."""
    left, values, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
    for _ in range(3):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    return left * values @ right


@pytest.mark.parametrize("shape", [(5, 9), (9, 5)])
def test_newton_schulz_changes_the_singular_values_alone(shape):
    matrix = np.random.default_rng(0).normal(size=shape)
    found = newton_schulz(torch.from_numpy(matrix / np.linalg.norm(matrix)))
    np.testing.assert_allclose(found, by_singular_values(matrix), atol=1e-10)


@pytest.mark.parametrize("steepness", [1, 100])
def test_filters_take_muons_step_and_the_rest_pytorchs_nesterov_step(device, steepness):
    torch.manual_seed(0)
    model = nn.ModuleDict({"conv": nn.Conv2d(2, 4, 3), "head": nn.Linear(4, 3, bias=False)})
    model.to(device, memory_format=torch.channels_last)
    recipe = Recipe(**MUON, weight_decay=0.01, decay_vectors=False)
    updater, (filters, *rest) = Updater(model, recipe, "float32", device), model.parameters()
    twins = [each.detach().clone() for each in rest]
    groups = [{"params": twins[:1], "lr": 0.5}, {"params": twins[1:], "weight_decay": 0.01}]
    plain = torch.optim.SGD(groups, 0.1, momentum=0.85, nesterov=True)
    expected, moment = filters.detach().cpu().flatten(1).numpy().copy(), 0
    for _ in range(3):
        slopes = [steepness * torch.randn_like(each) for each in model.parameters()]
        descend(
            updater,
            sum((p * s).sum() for p, s in zip(model.parameters(), slopes, strict=True)),
            0.12,
        )
        twins[0].grad, twins[1].grad = slopes[1:]
        nn.utils.clip_grad_norm_(twins, 10)
        plain.step()
        moment = 0.8 * moment + (slope := slopes[0].cpu().flatten(1).numpy())
        expected = 2 * expected / np.linalg.norm(expected) - 0.12 * by_singular_values(
            slope + 0.8 * moment
        )
    np.testing.assert_allclose(filters.detach().cpu().flatten(1), expected, atol=1e-4)
    torch.testing.assert_close(rest, twins)


def test_the_stem_whitens_the_patches_and_never_trains():
    smooth = (noise_images(64, (8, 8, 3)).cumsum(axis=2) // 8).astype(np.uint8)
    train = Samples(smooth, np.arange(64) % 2, ("a", "b"))
    trainer = build_trainer(make_plan(model=WHITENED, **MUON), 0, train, CPU)
    stem, images = trainer.model.backbone.filters, next(trainer.train.in_order(64)).inputs
    patches = nn.functional.unfold(images, 2, stride=2).transpose(1, 2).flatten(0, 1).double()
    values = torch.linalg.eigvalsh(patches.T @ patches / len(patches))
    found = conv2d(images, stem, stride=2).movedim(1, 3).flatten(0, 2).double()
    moment, shrunk = found.T @ found / len(found), torch.diag(values / (values + 5e-4))
    torch.testing.assert_close(moment[:12], torch.cat([shrunk, -shrunk], dim=1), atol=1e-3, rtol=0)
    assert not stem.requires_grad


FOR_A_RESNET = [name for name in EVERY_METHOD if name not in ("cobilir", "tgp")]


@pytest.mark.parametrize("method", quick_only(FOR_A_RESNET, ("vanilla", "per", "duq", "sngp")))
def test_every_method_of_a_resnet_learns_on_it_with_muon(method, device):
    # DUE's logits start small, and it needs more steps on any network.
    epochs = {"epochs": 20} if method in ("due", "variational_gp") else {}
    plan, sets = make_plan(method, WHITENED, precision="auto", **MUON | epochs), easy_digits()
    _, record = train_run(plan, 0, sets["train"], sets["validation"], device)
    assert record.history[-1].validation["accuracy"] > 0.85


@pytest.mark.slow
@pytest.mark.parametrize(("method", "coefficient"), [("duq", 0.5), ("sw1", 0.1)])
def test_a_steep_penalty_learns_at_the_presets_rates(method, coefficient, reference_data):
    task = Task.of("cifar10-fast", reference_data / "cifar10", (4000, 500), CPU)
    plan = task.with_recipe(epochs=3).plan
    plan.parts.append(PartSpec(method, {"coefficient": coefficient}))
    _, record = train_run(plan, 0, task.train, task.validation, CPU)
    assert not record.diverged
    assert record.history[-1].validation["accuracy"] > 0.2  # twice that of guessing


@pytest.mark.parametrize("model", [None, VIT], ids=["resnet", "vit"])
def test_muon_trains_other_models_too(model):
    plan, sets = make_plan(model=model, **MUON | {"learning_rate": 0.03}), easy_digits()
    _, record = train_run(plan, 0, sets["train"], sets["validation"], CPU)
    assert record.history[-1].validation["accuracy"] > 0.85


def test_each_image_is_flipped_in_every_other_epoch():
    images = np.zeros((60, 1, 2, 1), np.uint8)
    images[:, :, 1] = 255
    batches = ImageBatches(Samples(images, np.arange(60)), {"mean": [0], "std": [1]}, CPU)
    recipe, flipped = Recipe(epochs=3, batch_size=60, flip="alternating"), []
    for batches.epoch in (1, 2, 3):
        batch = next(batches.shuffled(recipe, torch.Generator().manual_seed(batches.epoch)))
        flipped.append((batch.inputs[batch.labels.argsort(), 0, 0, 0] > 0.5).tolist())
    assert flipped[0] == [not each for each in flipped[1]] == flipped[2]
    assert 15 < sum(flipped[0]) < 45


def test_the_linear_schedule_falls_to_zero_after_its_warmup():
    recipe = Recipe(epochs=1, learning_rate=1, schedule="linear", warmup=1 / 3)
    assert [learning_rate(recipe, step, 6) for step in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]
