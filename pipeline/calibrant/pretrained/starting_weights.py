"""Starting from another study's model: its backbone is kept, and the head is new."""

import re
from pathlib import Path
from typing import Any

from calibrant.batches import source_class
from calibrant.errors import CalibrantError
from calibrant.methods._composed import misfit_of_parts
from calibrant.models import Backbone, fixed_preprocessing
from calibrant.runtime.remembered import remembered
from calibrant.storage.model_folder import read_record, read_weights
from calibrant.storage.samples import Samples

# What the backbone has learned to expect of its inputs.
INHERITED = ("mean", "std", "norm_eps", "bgr")
# Tensors that only some methods give a backbone: an attention layer, a power iteration's vector.
OPTIONAL = re.compile(r"\.attn\.|\.direction$")


def fit_preprocessing(plan: dict[str, Any], train: Samples) -> dict[str, Any]:
    """From the training data, as far as the plan's `model` and its weights leave it open."""
    model, code, source = plan["model"], plan.get("averaging"), source_class(train.modality)
    file = train.file if code else None
    found = remembered(f"means by {code}", file, lambda: source.fit_preprocessing(train))
    found = found | fixed_preprocessing(model)
    if not model.get("weights"):
        return found
    theirs = read_record(Path(model["weights"]))["preprocessing"]
    found.pop("bgr", None)
    return found | {key: theirs[key] for key in INHERITED if key in theirs}


def start_from(
    folder: Path, backbone: Backbone, parts: list[dict[str, Any]], whole: bool = False
) -> None:
    """Unless `whole`, attention layers of another kind than the source's stay new."""
    prefix = "backbone."
    theirs = {
        name.removeprefix(prefix): tensor
        for name, tensor in read_weights(folder).items()
        if name.startswith(prefix)
    }
    plan = read_record(folder)["plan"]
    misfit = misfit_of_parts(plan["parts"], parts) or backbone.misfit(plan["model"]["settings"])
    if plan["model"].get("frozen"):
        misfit = "is a head on a frozen backbone. Name that backbone itself."
    if misfit:
        raise CalibrantError(
            f"params.yaml: model.weights: {folder}, trained as {plan['run']}, {misfit}"
        )
    saved = {_plain(name): tensor for name, tensor in theirs.items()}
    own = {_plain(name): tensor for name, tensor in backbone.state_dict().items()}
    for name in sorted(own.keys() | saved.keys()):
        if name in own and name in saved and own[name].shape == saved[name].shape:
            own[name].copy_(saved[name])
        elif whole or not OPTIONAL.search(name):
            raise CalibrantError(
                f"params.yaml: model.weights: {folder} has another architecture: it differs in "
                f"{name}. Give `model` the settings in its model.json."
            )


def _plain(name: str) -> str:
    """A parametrised weight is stored by another name."""
    return name.replace("parametrizations.weight.original", "weight")
