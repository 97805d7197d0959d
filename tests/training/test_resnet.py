import pytest
import torch

from calibrant.methods._composed import Method
from calibrant.storage.samples import Samples
from calibrant.training.progress import Progress
from calibrant.training.run import build_trainer
from tests.support.data_files import noise_images
from tests.support.training import make_plan

RESNET50 = {"widths": [64, 128, 256, 512], "blocks": [3, 4, 6, 3], "block": "bottleneck"}
WRN_28_10 = {"widths": [160, 320, 640], "blocks": [4, 4, 4], "stem_width": 16}


def build(settings, classes, channels=3):
    method = Method.from_plan([{"name": "vanilla", "settings": {}}], classes)
    return method.build_model({"name": "resnet", "settings": settings}, {"shape": [0, 0, channels]})


@pytest.mark.parametrize(
    ("settings", "classes", "count"),
    [
        ({"widths": [32, 64, 128], "stem_stride": 2}, 100, 319_876),
        # The published sizes: He et al., 2016 and Zagoruyko and Komodakis, 2016.
        ({"blocks": [18, 18, 18]}, 10, pytest.approx(1.7e6, abs=0.05e6)),
        (WRN_28_10, 10, pytest.approx(36.5e6, abs=0.05e6)),
    ],
)
def test_parameter_counts(settings, classes, count):
    with torch.device("meta"):
        assert sum(each.numel() for each in build(settings, classes).parameters()) == count


@pytest.mark.parametrize("block", ["basic", "bottleneck"])
@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 13, 21)])
def test_any_depth_width_and_input_trains_every_parameter(block, shape):
    model = build({"widths": [3, 5, 5, 7], "blocks": [2, 1, 3, 1], "block": block}, 4, shape[0])
    logits = model(torch.randn(6, *shape))
    logits.square().sum().backward()
    assert logits.shape == (6, 4)
    assert all(each.grad.any() for each in model.parameters())


def test_nothing_touches_the_identity_path():
    block = build({"widths": [4], "blocks": [1]}, 2).backbone.blocks[0]
    torch.nn.init.zeros_(block.residual[-1].weight)
    features = torch.randn(2, 4, 5, 5)
    assert torch.equal(block(features.clone()), features)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [RESNET50, WRN_28_10])
def test_full_size_models_take_steps(settings, device):
    plan = make_plan(
        "per", {"name": "resnet", "settings": settings}, batch_size=2, precision="auto"
    )
    train = Samples(noise_images(4), torch.arange(4).numpy(), tuple("abcd"))
    trainer = build_trainer(plan, 0, train, device)
    before = trainer.model.backbone.stem.weight.clone()
    assert 0 < trainer.run_epoch(1, Progress())["loss"] < 100
    assert not torch.equal(before, trainer.model.backbone.stem.weight)
