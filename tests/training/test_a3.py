"""The parts of the A3 recipe: LAMB, binary cross-entropy, mixing and RandAugment."""

import math

import numpy as np
import pytest
import torch

from calibrant.batches import Batch
from calibrant.batches.image import ImageBatches
from calibrant.config.recipe import Recipe
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import PartSpec
from calibrant.methods._composed import Method
from calibrant.training.optimization import Updater
from calibrant.training.run import train_run
from tests.support.data_files import noise_images
from tests.support.training import VIT, descend, digits, make_plan

CPU = torch.device("cpu")
UNCHANGED = {"mean": [0.0] * 3, "std": [1.0] * 3}


def epoch(images, seed=0, **recipe):
    samples = Samples(images, np.arange(len(images)) % 2, ("a", "b"))
    source = ImageBatches(samples, UNCHANGED, CPU)
    recipe = Recipe(epochs=1, batch_size=8, **recipe)
    return list(source.shuffled(recipe, torch.Generator().manual_seed(seed)))


def test_lambs_step_is_the_rate_times_the_weights_norm():
    layer = torch.nn.Linear(2, 2, bias=False)
    layer.weight.data = torch.tensor([[3.0, 0], [0, 4]])
    before = layer.weight.detach().clone()
    descend(
        Updater(layer, Recipe(epochs=1, optimizer="lamb"), "float32", CPU),
        (layer.weight * torch.tensor([[100.0, -1], [0.1, 5]])).sum(),
        0.1,
    )
    # Adam's first direction is the gradient's sign, of norm 2, and the weights' norm is 5.
    expected = before - 0.1 * 5 / 2 * torch.tensor([[1.0, -1], [1, 1]])
    torch.testing.assert_close(layer.weight.detach(), expected, atol=1e-4, rtol=0)


def test_binary_cross_entropy_sums_over_classes():
    method = Method.from_plan([PartSpec("vanilla")], 2)
    logits, batch = torch.tensor([[math.log(3), 0.0]]), Batch(None, torch.tensor([0]))
    found = method.objective(logits, batch, "binary_cross_entropy")
    assert found.item() == pytest.approx(-math.log(0.75) - math.log(0.5))


@pytest.mark.parametrize("mixing", [{"mixup": 1.0}, {"cutmix": 1.0}, {"mixup": 0.1, "cutmix": 1.0}])
def test_a_mixed_images_label_is_its_share_of_each_class(mixing):
    black_or_white = np.zeros((64, 8, 8, 3), np.uint8)
    black_or_white[1::2] = 255
    batches = epoch(black_or_white, **mixing)
    shares = torch.cat([batch.targets[:, 1] for batch in batches])
    brightness = torch.cat([batch.inputs.mean(dim=(1, 2, 3)) for batch in batches])
    torch.testing.assert_close(shares, brightness)
    assert ((shares > 0.05) & (shares < 0.95)).any()


def test_randaugment_changes_images_as_the_seed_decides():
    images = noise_images(16)
    plain, first, again, other = (
        torch.cat([batch.inputs for batch in epoch(images, seed, randaugment=strength)])
        for seed, strength in ((0, 0), (0, 6), (0, 6), (1, 6))
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert (first != plain).flatten(1).any(dim=1).sum() >= 6


@pytest.mark.slow
def test_tgp_learns_with_the_whole_recipe(device):
    a3 = {"optimizer": "lamb", "loss": "binary_cross_entropy", "schedule": "cosine", "warmup": 0.05}
    a3 |= {"mixup": 0.1, "cutmix": 1.0, "randaugment": 6, "learning_rate": 0.03, "epochs": 30}
    plan = make_plan("tgp", VIT, **a3)
    _, record = train_run(plan, 0, digits()["train"], digits()["validation"], device)
    assert record.history[-1].validation["accuracy"] > 0.5
