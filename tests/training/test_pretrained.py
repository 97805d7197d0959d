"""Starting from weights: timm's, transformers', the model hub's, and another study's."""

import json

import pytest
import timm
import torch
import transformers
from safetensors.torch import save_file

from calibrant.errors import CalibrantError
from calibrant.io.storage.model_folder import save_model
from calibrant.io.storage.training_plan import ModelSpec, PartSpec
from calibrant.methods._composed import Method
from calibrant.models import fixed_preprocessing
from calibrant.training.run import build_trainer, train_run
from tests.support.hub import download_or_skip
from tests.support.training import VIT, digits, make_plan

CPU = torch.device("cpu")
TINY = {"width": 32, "depth": 2, "heads": 2, "patch": 8, "image_size": 32}


def backbone(part, pretrained, **settings):
    spec = ModelSpec("vit", {"pretrained": str(pretrained), **settings})
    method = Method.from_plan([PartSpec(part)], 10)
    preprocessing = {"shape": [32, 32, 3], **fixed_preprocessing(spec)}
    return method.build_model(spec, preprocessing, pretrained=True).backbone.eval()


def randomised(model):
    """So that no tensor still has the value that a new layer starts with."""
    torch.manual_seed(0)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model.eval()


@pytest.fixture
def from_timm(tmp_path):
    sizes = {"embed_dim": 32, "depth": 2, "num_heads": 2, "patch_size": 8, "img_size": 32}
    model = randomised(timm.create_model("deit_tiny_patch16_224", **sizes))
    timm.models._hub.save_for_hf(model, tmp_path, safe_serialization=True)
    return model


def assert_only_attention_is_new(name, **settings):
    source = backbone("vanilla", name, **settings).state_dict()
    ours = backbone("cobilir", name, **settings).state_dict()
    new = {
        key
        for key, tensor in ours.items()
        if not any(torch.equal(tensor, theirs) for theirs in source.values())
    }
    assert new == {key for key in ours if ".attn." in key}
    assert all(torch.equal(ours[key], source[key]) for key in ours.keys() - new)


def test_the_features_are_timms(tmp_path, from_timm):
    images = torch.randn(2, 3, 32, 32)
    expected = from_timm.forward_features(images)[:, 0]
    torch.testing.assert_close(backbone("vanilla", tmp_path, **TINY)(images), expected)
    assert_only_attention_is_new(tmp_path, **TINY)
    found = fixed_preprocessing(ModelSpec("vit", {**TINY, "pretrained": str(tmp_path)}))
    assert found["mean"] == [0.485, 0.456, 0.406]


def test_the_features_are_those_of_transformers(tmp_path):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.ViTConfig(**sizes, intermediate_size=128, image_size=32, patch_size=8)
    model = randomised(transformers.ViTForImageClassification(config))
    model.save_pretrained(tmp_path)
    standard = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(standard))
    images = torch.randn(2, 3, 32, 32)
    expected = model.vit(images).last_hidden_state[:, 0]
    torch.testing.assert_close(backbone("vanilla", tmp_path, **TINY)(images), expected)


@pytest.mark.slow
def test_real_imagenet_weights():
    name, size = "google/vit-base-patch16-224", {"size": "b", "patch": 16, "image_size": 224}
    download_or_skip(name)
    images = torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = transformers.ViTModel.from_pretrained(name)(images).last_hidden_state[:, 0]
        found = backbone("vanilla", name, **size)(images)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    assert_only_attention_is_new(name, **size)


def test_images_are_resized_by_batch_and_positions_follow(tmp_path, from_timm, device):
    larger = backbone("vanilla", tmp_path, **{**TINY, "image_size": 64}).to(device)
    assert larger.transformer.pos_embed.shape == (1, 65, 32)
    assert torch.equal(larger.transformer.pos_embed[0, 0].cpu(), from_timm.pos_embed[0, 0])
    small, large = (torch.full((2, 3, side, side), 0.7, device=device) for side in (32, 64))
    torch.testing.assert_close(larger(small), larger(large), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"depth": 3}, "differ in the tensor blocks.2"), ({"patch": 4}, "model.patch")],
)
def test_weights_of_another_shape_are_refused(tmp_path, from_timm, change, message):
    with pytest.raises(CalibrantError, match=message):
        backbone("vanilla", tmp_path, **TINY | change)


def test_a_missing_or_damaged_checkpoint_is_named(tmp_path, from_timm):
    save_file({"cls_token": torch.zeros(1)}, tmp_path / "model.safetensors")
    with pytest.raises(CalibrantError, match="differ in the tensor"):
        backbone("vanilla", tmp_path, **TINY)
    (tmp_path / "model.safetensors").write_bytes(b"damaged")
    with pytest.raises(CalibrantError, match=f"model.pretrained: '{tmp_path}' could not be loaded"):
        backbone("vanilla", tmp_path, **TINY)


@pytest.fixture
def earlier(tmp_path):
    """Another study's trained ViT."""
    plan = make_plan("vanilla", VIT, epochs=1)
    model, record = train_run(plan, 5, digits()["train"], digits()["validation"], CPU)
    save_model(tmp_path, record, model)
    return model


@pytest.mark.parametrize(("method", "new"), [("vanilla", 0), ("tgp", 2 * 3)])
def test_fine_tuning_another_studys_model(tmp_path, earlier, method, new):
    plan = make_plan(method, {**VIT, "weights": str(tmp_path)})
    ours = build_trainer(plan, 0, digits()["train"], CPU).model.backbone.state_dict()
    theirs = earlier.backbone.state_dict()
    fresh = [key for key in ours if key not in theirs or not torch.equal(ours[key], theirs[key])]
    assert len(fresh) == new
    assert all(".attn." in key for key in fresh)


def test_another_studys_model_must_have_the_same_architecture(tmp_path, earlier):
    deeper = {"name": "vit", "settings": {**VIT["settings"], "depth": 3}, "weights": str(tmp_path)}
    with pytest.raises(CalibrantError, match=r"model\.weights: .* another architecture"):
        build_trainer(make_plan("vanilla", deeper), 0, digits()["train"], CPU)


def test_another_studys_model_must_have_the_same_heads(tmp_path, earlier):
    other = {"name": "vit", "settings": {**VIT["settings"], "heads": 8}, "weights": str(tmp_path)}
    with pytest.raises(CalibrantError, match="has 2 heads"):
        build_trainer(make_plan("vanilla", other), 0, digits()["train"], CPU)


def test_a_bounded_model_is_fine_tuned_under_its_bound_or_not_at_all(tmp_path):
    plan = make_plan("sngp", VIT, epochs=1)
    source, record = train_run(plan, 5, digits()["train"], digits()["validation"], CPU)
    save_model(tmp_path, record, source)
    spec, images = {**VIT, "weights": str(tmp_path)}, torch.randn(2, 1, 8, 8)
    ours = build_trainer(make_plan("sngp", spec), 0, digits()["train"], CPU).model.eval()
    torch.testing.assert_close(ours.backbone(images), source.eval().backbone(images))
    looser = make_plan("spectral_norm", spec)
    looser.parts[0] = PartSpec("spectral_norm", {"coefficient": 6})
    for other in (make_plan("vanilla", spec), looser):
        with pytest.raises(CalibrantError, match="under a spectral bound"):
            build_trainer(other, 0, digits()["train"], CPU)
