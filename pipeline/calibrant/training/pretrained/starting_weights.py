"""Starts a run from another study's model, which `model.weights` names.

The backbone and the standardisation of its inputs are kept, and the head is new.
"""

import re
from pathlib import Path
from typing import Any

from calibrant.batches import source_class
from calibrant.errors import SettingError
from calibrant.io.storage.model_folder import read_weights
from calibrant.io.storage.model_record import read_record
from calibrant.io.storage.remembered import remembered
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import PartSpec, TrainingPlan
from calibrant.messages import wording
from calibrant.methods._composed import misfit_of_parts
from calibrant.models import Backbone, fixed_preprocessing

# What the backbone has learned to expect of its inputs, and which of its outputs are the features.
INHERITED = ("mean", "std", "norm_eps", "bgr", "features")
# Tensors that only some methods give a backbone: an attention layer, a power iteration's vector.
OPTIONAL = re.compile(r"\.attn\.|\.direction$")


def fit_preprocessing(plan: TrainingPlan, train: Samples) -> dict[str, Any]:
    """A run's preprocessing. What its model or starting weights fix replaces what is fitted."""
    source = source_class(train.modality)
    # The fit reads the whole set, so runs share it, unless the plan lacks the digest of its code.
    file = train.file if plan.averaging else None
    fitted = remembered(f"means by {plan.averaging}", file, lambda: source.fit_preprocessing(train))
    found = fitted | fixed_preprocessing(plan.model)
    if not plan.model.weights:
        return found
    theirs = read_record(Path(plan.model.weights)).preprocessing
    # These two have a meaning when they are absent, too.
    found.pop("bgr", None)
    found.pop("features", None)
    return found | {key: theirs[key] for key in INHERITED if key in theirs}


def start_from(
    folder: Path, backbone: Backbone, parts: list[PartSpec], exact: bool = False
) -> None:
    """Copy the backbone of the model in `folder` into `backbone`, which will train with `parts`.

    Attention layers of another kind keep their new weights. With `exact`, they are an error.
    """
    source = read_record(folder).plan
    if source.model.frozen:
        misfit: str | None = wording("is a head on a frozen backbone. Name that backbone itself.")
    else:
        misfit = misfit_of_parts(source.parts, parts) or backbone.misfit(source.model.settings)
    if misfit:
        raise SettingError("model.weights", f"{folder}, trained as {source.run}, {misfit}")
    saved = {
        _plain_name(name.removeprefix("backbone.")): tensor
        for name, tensor in read_weights(folder).items()
        if name.startswith("backbone.")
    }
    own = {_plain_name(name): tensor for name, tensor in backbone.state_dict().items()}
    for name in sorted(own.keys() | saved.keys()):
        if name in own and name in saved and own[name].shape == saved[name].shape:
            own[name].copy_(saved[name])
        elif exact or not OPTIONAL.search(name):
            raise SettingError(
                "model.weights",
                f"{folder} has another architecture: it differs in {name}. Give `model` the "
                "settings in its model.json.",
            )


def _plain_name(name: str) -> str:
    """The name that a tensor would have without a parametrisation, such as a spectral bound."""
    return name.replace("parametrizations.weight.original", "weight")
