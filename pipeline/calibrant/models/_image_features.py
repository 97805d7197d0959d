"""The features of an image model of transformers: what its family's own classifier reads.

Families differ. DINOv2's classifier reads the class token beside the patches' mean, CLIP's the
patches' mean, and PoolFormer's a normalised map. So the classifier itself is built, and its last
layer is removed. The preprocessing records, under `features`, which of three ways a model takes.
"""

from typing import Any, Literal

import torch
import transformers
from torch import Tensor, nn

from calibrant.errors import SettingError
from calibrant.messages import wording
from calibrant.models._hugging_face import build_encoder, pooled, pretrained_encoder, quietly

# `pooled` takes the encoder's pooled output or first token. `classifier` runs the family's
# classifier up to its last layer. `plain` is for a family that has no classifier.
Way = Literal["pooled", "classifier", "plain"]
# The families whose classifier reads just the pooled output, so that the encoder is enough.
POOLED_FAMILIES = (
    *("beit", "bit", "convnext", "convnextv2", "deit", "dinat", "donut-swin"),
    *("efficientnet", "focalnet", "hiera", "levit", "mobilenet_v1", "mobilenet_v2", "mobilevit"),
    *("mobilevitv2", "pvt", "regnet", "resnet", "swin", "swinv2", "timm_wrapper", "vit", "vit_msn"),
)
IMAGE_HALF = "_vision_model"  # ends the family's name where half of a model such as CLIP is saved


def way_of(config: Any) -> Way:
    if config.model_type in POOLED_FAMILIES:
        return "pooled"
    family = config.model_type.removesuffix(IMAGE_HALF)
    if family not in transformers.CONFIG_MAPPING:
        return "plain"
    classifiers = transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING
    return "classifier" if transformers.CONFIG_MAPPING[family] in classifiers else "plain"


def build_network(described: dict[str, Any], way: Way) -> Any:
    """A network with random weights, from a configuration that `describe` gave."""
    if way == "classifier":
        auto = transformers.AutoModelForImageClassification
        return _without_head(auto.from_config(_classifier_config(described), dtype=torch.float32))
    if "mask_ratio" in described and way == "plain":
        # A masked autoencoder would otherwise hide most patches, as it did in pretraining.
        described = described | {"mask_ratio": 0.0}
    return _image_tower(build_encoder(described))


def pretrained_network(name: str, described: dict[str, Any], way: Way) -> Any:
    if way != "classifier":
        return _image_tower(pretrained_encoder(name))
    if described["model_type"].endswith(IMAGE_HALF):
        network = build_network(described, way)
        network.vision_model.load_state_dict(_image_tower(pretrained_encoder(name)).state_dict())
        return network

    def load(source: str) -> Any:
        return transformers.AutoModelForImageClassification.from_pretrained(
            source, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )

    network, report = quietly(name, load)
    # A checkpoint without a classifier lacks a few last layers, which is no reason to refuse it.
    if 2 * len(report["missing_keys"]) > len(network.state_dict()):
        problem = wording(f"'{name}' lacks most of the weights of a {described['model_type']}.")
        raise SettingError("model.pretrained", problem)
    return _without_head(network)


def features_of(network: Any, pixels: Tensor, way: Way) -> Tensor:
    """(m, C, H, W) to (m, width)."""
    if way == "classifier":
        features: Tensor = network(pixel_values=pixels).logits
        return features
    if way == "pooled":
        return pooled(network(pixel_values=pixels))
    output = network(pixel_values=pixels, **_patches_in_order(network, pixels))
    if getattr(output, "pooler_output", None) is not None:
        return pooled(output)
    hidden: Tensor = output.last_hidden_state
    if hidden.ndim == 4:
        return hidden.mean(dim=(2, 3))
    has_class_token = hasattr(getattr(network, "embeddings", None), "cls_token")
    return hidden[:, 0] if has_class_token else hidden.mean(dim=1)


def _patches_in_order(network: Any, pixels: Tensor) -> dict[str, Tensor]:
    """A masked autoencoder sorts its patches by `noise`, which it would otherwise draw."""
    if network.config.model_type != "vit_mae":
        return {}
    side = pixels.shape[-1] // network.config.patch_size
    return {"noise": torch.arange(side * side, device=pixels.device).expand(pixels.shape[0], -1)}


def _classifier_config(described: dict[str, Any]) -> Any:
    family = described["model_type"]
    if family.endswith(IMAGE_HALF):
        whole = family.removesuffix(IMAGE_HALF)
        return transformers.AutoConfig.for_model(whole, vision_config=dict(described))
    return transformers.AutoConfig.for_model(**described)


def _without_head(classifier: Any) -> Any:
    """Replace the last linear layer by the identity, and a distilled model's second one too."""
    layers = {
        name: each for name, each in classifier.named_modules() if isinstance(each, nn.Linear)
    }
    for name, layer in layers.items():
        is_at_the_top = name.count(".") <= 1
        if is_at_the_top and layer.out_features == classifier.config.num_labels:
            classifier.set_submodule(name, nn.Identity())
    return classifier


def _image_tower(model: Any) -> Any:
    """The part that reads images: the whole model, or half of a model that also reads texts."""
    tower = getattr(model, "vision_model", model)
    # A ViT's pooler is a layer that its classifier never used, and that most checkpoints lack.
    if hasattr(getattr(tower, "pooler", None), "dense"):
        tower.pooler = None
    return tower
