import pytest
import torch
import torchvision

from calibrant.io.storage.training_plan import ModelSpec, PartSpec
from calibrant.methods._composed import Method

RESNET50 = {"widths": [64, 128, 256, 512], "blocks": [3, 4, 6, 3], "block": "bottleneck"}
WRN_28_10 = {"widths": [160, 320, 640], "blocks": [4, 4, 4], "stem_width": 16}


def build(settings, classes, channels=3, name="resnet"):
    method = Method.from_plan([PartSpec("vanilla")], classes)
    return method.build_model(ModelSpec(name, settings), {"mean": [0] * channels})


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


def test_vgg16_has_torchvisions_convolutions():
    def kernels(model):
        return [each.shape for each in model.parameters() if each.ndim == 4]

    with torch.device("meta"):
        ours = build({}, 10, name="vgg")
        assert kernels(ours) == kernels(torchvision.models.vgg16_bn())
        assert ours.backbone.layers[:-2](torch.empty(2, 3, 32, 32)).shape == (2, 512, 1, 1)
        assert sum(isinstance(each, torch.nn.Linear) for each in ours.modules()) == 1


def test_resnet50_has_torchvisions_kernels_after_the_stem():
    def kernels(model):
        return sorted([each.shape for each in model.parameters() if each.ndim == 4][1:])

    with torch.device("meta"):
        assert kernels(build(RESNET50, 10)) == kernels(torchvision.models.resnet50())
