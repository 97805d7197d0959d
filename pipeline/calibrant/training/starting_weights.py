"""Starting from another study's model: its backbone is kept, and the head is new."""

import re
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.models import Backbone
from calibrant.models._transformer_settings import SIZES, TransformerSettings
from calibrant.storage.model_folder import read_record, read_weights

# What the backbone has learned to expect of its inputs.
INHERITED = ("mean", "std", "norm_eps")
# Tensors that only some methods give a backbone: an attention layer, a power iteration's vector.
OPTIONAL = re.compile(r"\.attn\.|\.direction$")


def inherited_preprocessing(folder: Path) -> dict[str, Any]:
    theirs = read_record(folder)["preprocessing"]
    return {key: theirs[key] for key in INHERITED if key in theirs}


def start_from(folder: Path, backbone: Backbone, parts: list[dict[str, Any]]) -> None:
    """Attention layers of another kind than the source's stay new. All else must fit."""
    prefix = "backbone."
    theirs = {
        name.removeprefix(prefix): tensor
        for name, tensor in read_weights(folder).items()
        if name.startswith(prefix)
    }
    plan = read_record(folder)["plan"]
    if _bounds(plan["parts"]) not in ({}, _bounds(parts)):
        # The file holds the weights as they are before the bound, which is another network.
        raise CalibrantError(
            f"params.yaml: model.weights: {folder} was trained as {plan['run']}, under a spectral "
            "bound. Fine-tune it with a method that has the same bound."
        )
    _require_same_heads(folder, plan["model"]["settings"], backbone)
    saved = {_plain(name): tensor for name, tensor in theirs.items()}
    own = {_plain(name): tensor for name, tensor in backbone.state_dict().items()}
    for name in sorted(own.keys() | saved.keys()):
        if name in own and name in saved and own[name].shape == saved[name].shape:
            own[name].copy_(saved[name])
        elif not OPTIONAL.search(name):
            raise CalibrantError(
                f"params.yaml: model.weights: {folder} has another architecture: it differs in "
                f"{name}. Give `model` the settings in its model.json."
            )


def _bounds(parts: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        part["name"]: part["settings"] for part in parts if part["name"].startswith("spectral_")
    }


def _require_same_heads(folder: Path, theirs: dict[str, Any], backbone: Backbone) -> None:
    """No tensor's shape shows a transformer's number of heads."""
    ours = getattr(backbone, "settings", None)
    if isinstance(ours, TransformerSettings):
        heads = theirs.get("heads") or SIZES[theirs.get("size", "mini")][2]
        if heads != ours.dimensions[2]:
            raise CalibrantError(
                f"params.yaml: model.weights: {folder} has {heads} heads. Set model.heads to that."
            )


def _plain(name: str) -> str:
    """A weight under spectral normalisation is stored by another name."""
    return name.replace("parametrizations.weight.original", "weight")
