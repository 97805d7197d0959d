"""Each family's features are what its own classifier in transformers reads."""

import json

import numpy as np
import pytest
import torch
import transformers

from calibrant.io.storage.training_plan import ModelSpec
from calibrant.models import build_backbone, fixed_preprocessing
from tests.support.training import quick_only

SIDE = 32
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VIT = TINY | {"intermediate_size": 16, "image_size": SIDE, "patch_size": 8}
STAGES = {"hidden_sizes": [8, 8, 16, 16], "depths": [1, 1, 1, 1]}
HEADS = {"num_attention_heads": [1, 1, 1, 1]}
SWIN = {"image_size": SIDE, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1], "window_size": 2}
WITH_TEXT = {"vision_config": VIT, "text_config": TINY | {"intermediate_size": 16}}
FAMILIES = {
    "dinov2": TINY | {"image_size": SIDE, "patch_size": 8},
    "dinov2_with_registers": TINY | {"image_size": SIDE, "patch_size": 8},
    "clip": WITH_TEXT,
    "siglip": WITH_TEXT,
    "ijepa": VIT,
    "data2vec-vision": VIT,
    "segformer": STAGES | HEADS,
    "poolformer": STAGES,
    "pvt_v2": STAGES | HEADS | {"image_size": SIDE},
    "cvt": {"embed_dim": [8, 8, 16], "depth": [1, 2, 3], "num_heads": [1, 1, 1]},
    "swiftformer": {"embed_dims": [8, 8, 16, 16], "depths": [1, 1, 1, 1]},
    # These need only the encoder's pooled output.
    "vit": VIT,
    "deit": VIT | {"architectures": ["DeiTForImageClassification"]},
    "vit_msn": VIT,
    "beit": VIT,
    "resnet": STAGES | {"embedding_size": 8},
    "regnet": STAGES | {"embedding_size": 8, "groups_width": 8},
    "convnext": STAGES,
    "convnextv2": STAGES,
    "swin": SWIN,
    "swinv2": SWIN,
    "pvt": STAGES | HEADS | {"image_size": SIDE},
    "bit": STAGES | {"embedding_size": 8, "num_groups": 1, "hidden_sizes": [32] * 4},
    "focalnet": {"image_size": SIDE, "embed_dim": 8, "hidden_sizes": [8, 16, 32, 64]},
    "hiera": {"image_size": [SIDE, SIDE], "embed_dim": 8, "depths": [1, 1, 1, 1]},
    "mobilenet_v1": {"image_size": SIDE, "depth_multiplier": 0.25},
    "mobilevit": {"image_size": SIDE},
    "mobilenet_v2": {"image_size": SIDE, "depth_multiplier": 0.25},
}
PIXELS = torch.randn(3, 3, SIDE, SIDE, generator=torch.Generator().manual_seed(0))


def saved(model, folder):
    """Save the model with weights far from their start, so that a layer left out shows."""
    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    processor = {"image_processor_type": "ViTImageProcessor", "size": SIDE}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return model.eval()


def our_features(folder, edit=lambda preprocessing: None):
    spec = ModelSpec("image_encoder", {"pretrained": str(folder)})
    edit(preprocessing := fixed_preprocessing(spec))
    backbone = build_backbone(spec, preprocessing)
    backbone.load_pretrained()
    backbone.freeze()
    with torch.no_grad():
        return backbone(PIXELS)


def read_by_the_head(classifier):
    seen = []
    head = getattr(classifier, "classifier", None) or classifier.head
    head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].flatten(1)))
    with torch.no_grad():
        classifier(pixel_values=PIXELS)
    return seen[0]


@pytest.mark.parametrize("family", quick_only(FAMILIES, ["dinov2", "clip", "swiftformer"]))
def test_they_are_what_the_classifier_reads(family, tmp_path):
    config = transformers.AutoConfig.for_model(family, **FAMILIES[family], num_labels=3)
    classifier = saved(transformers.AutoModelForImageClassification.from_config(config), tmp_path)
    np.testing.assert_allclose(our_features(tmp_path), read_by_the_head(classifier), atol=1e-4)


@pytest.mark.parametrize("family", ["clip", "siglip"])
@pytest.mark.parametrize("is_whole", [True, False])
def test_a_model_of_images_and_texts_gives_its_patches_mean(family, is_whole, tmp_path):
    config = transformers.AutoConfig.for_model(family, **WITH_TEXT)
    model = transformers.AutoModel.from_config(config if is_whole else config.vision_config)
    tower = getattr(saved(model, tmp_path), "vision_model", model)
    tokens = tower(pixel_values=PIXELS).last_hidden_state.detach()
    patches = tokens[:, 1:] if family == "clip" else tokens
    np.testing.assert_allclose(our_features(tmp_path), patches.mean(dim=1), atol=1e-4)


def test_a_masked_autoencoder_sees_every_patch_and_draws_nothing(tmp_path):
    saved(transformers.ViTMAEModel(transformers.ViTMAEConfig(**VIT)), tmp_path)
    unmasked = transformers.ViTMAEModel.from_pretrained(tmp_path, mask_ratio=0.0)
    found = our_features(tmp_path)
    np.testing.assert_allclose(found, unmasked(PIXELS).last_hidden_state[:, 0].detach(), atol=1e-4)
    assert torch.equal(found, our_features(tmp_path))


def test_a_family_without_a_classifier_gives_the_mean_of_its_map(tmp_path):
    model = saved(transformers.GLPNModel(transformers.GLPNConfig(**STAGES, **HEADS)), tmp_path)
    expected = model(PIXELS).last_hidden_state.detach().mean(dim=(2, 3))
    np.testing.assert_allclose(our_features(tmp_path), expected, atol=1e-4)


def test_a_model_that_was_saved_without_the_choice_keeps_the_class_token(tmp_path):
    config = transformers.Dinov2Config(**FAMILIES["dinov2"])
    model = saved(transformers.Dinov2Model(config), tmp_path)
    found = our_features(tmp_path, lambda preprocessing: preprocessing.pop("features"))
    np.testing.assert_allclose(found, model(PIXELS).last_hidden_state[:, 0].detach(), atol=1e-4)
