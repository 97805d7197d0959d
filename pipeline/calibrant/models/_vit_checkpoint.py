"""A pretrained ViT on the model hub or in a folder, as timm or transformers saved it.

The files are read directly: their tensors keep their names, whatever either library calls its
modules in a later release.
"""

import json
import re
from typing import Any

import torch
from huggingface_hub.errors import EntryNotFoundError
from safetensors.torch import load_file
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor

from calibrant.errors import SettingError
from calibrant.models._hub import cache_first, loading, model_file

# From transformers' names to timm's.
RENAMED = {
    r"^vit\.": "",
    r"^embeddings\.cls_token": "cls_token",
    r"^embeddings\.position_embeddings": "pos_embed",
    r"^embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"^encoder\.layer": "blocks",
    r"layernorm_before": "norm1",
    r"layernorm_after": "norm2",
    r"^layernorm": "norm",
    r"attention\.output\.dense": "attn.proj",
    r"attention\.attention": "attn",
    r"intermediate\.dense": "mlp.fc1",
    r"output\.dense": "mlp.fc2",
}
HEADS = ("head.", "classifier.", "pooler.")


class Checkpoint:
    def __init__(self, name: str) -> None:
        self.name = name

    def preprocessing(self, dimensions: tuple[int, int, int]) -> dict[str, Any]:
        """The standardisation and the LayerNorm ε that the weights were trained with."""
        config = self._json("config.json")
        if "pretrained_cfg" in config:  # timm saved it.
            with loading(self.name):
                return {key: config["pretrained_cfg"][key] for key in ("mean", "std")}
        if config.get("model_type") != "vit" or config.get("hidden_act", "gelu") != "gelu":
            raise self._error(f"is a {config.get('model_type')}, not a plain ViT. Name another.")
        theirs = config["hidden_size"], config["num_hidden_layers"], config["num_attention_heads"]
        if theirs != dimensions:
            raise self._error(
                f"has the width, depth and heads {theirs}, not {dimensions}. Correct model.size."
            )
        with loading(self.name):
            processor = self._json("preprocessor_config.json")
            mean, std = processor["image_mean"], processor["image_std"]
        return {"mean": mean, "std": std, "norm_eps": config.get("layer_norm_eps", 1e-12)}

    def load_into(self, transformer: VisionTransformer) -> None:
        """Load the weights. Position embeddings are resampled, and every other tensor must fit."""
        weights = _with_timms_names(cache_first(self.name, _read_weights))
        own = transformer.state_dict()
        if odd := sorted(own.keys() ^ weights.keys()):
            raise self._error(
                f"and this model differ in the tensor {odd[0]}. Name a plain ViT, and set "
                "model.size to its size."
            )
        for name, tensor in weights.items():
            if name != "pos_embed" and tensor.shape != own[name].shape:
                raise self._error(
                    f"has {name} of shape {tuple(tensor.shape)}, not {tuple(own[name].shape)}. "
                    "Correct model.size or model.patch."
                )
        grid = list(transformer.patch_embed.grid_size)
        weights["pos_embed"] = resample_abs_pos_embed(weights["pos_embed"], grid)
        transformer.load_state_dict(weights)

    def _json(self, file: str) -> Any:
        return cache_first(self.name, lambda at: json.loads(model_file(at, file).read_bytes()))

    def _error(self, problem: str) -> SettingError:
        return SettingError("model.pretrained", f"'{self.name}' {problem}")


def _read_weights(source: str) -> dict[str, Tensor]:
    try:
        return load_file(model_file(source, "model.safetensors"))
    except (FileNotFoundError, EntryNotFoundError):
        pickled = model_file(source, "pytorch_model.bin")
        return dict(torch.load(pickled, map_location="cpu", weights_only=True))


def _with_timms_names(saved: dict[str, Tensor]) -> dict[str, Tensor]:
    weights = {}
    for name, tensor in saved.items():
        for pattern, replacement in RENAMED.items():
            name = re.sub(pattern, replacement, name)
        if not name.startswith(HEADS):
            weights[name] = tensor.float()
    # timm has one layer where transformers has three.
    queries = [name for name in weights if ".query." in name]
    for name in queries:
        three = [weights.pop(name.replace("query", each)) for each in ("query", "key", "value")]
        weights[name.replace("query", "qkv")] = torch.cat(three)
    return weights
