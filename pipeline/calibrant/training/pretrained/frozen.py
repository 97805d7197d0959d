"""A backbone that never trains. It turns samples into features, and a run trains on those."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save

from calibrant.batches import source_class
from calibrant.io.storage.model_folder import load_weights, state_on_the_host
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import ModelSpec
from calibrant.machine.float32 import full_float32
from calibrant.messages import wording
from calibrant.models import Backbone, build_backbone
from calibrant.training.batch_sizes import with_batches_that_fit
from calibrant.training.pretrained.starting_weights import start_from

WEIGHTS = "backbone.safetensors"
# A CPU is fastest while a batch's activations stay in its cache.
BATCH_SIZES = {"cpu": 8, "cuda": 128}
FAR_BELOW = 0.6  # of the side that a backbone was pretrained at


class FrozenBackbone:
    """Computes features in float32, with the weights in the file `WEIGHTS` of `folder`."""

    def __init__(
        self,
        spec: ModelSpec,
        modality: str,
        preprocessing: dict[str, Any],
        folder: Path,
        device: torch.device,
    ) -> None:
        self._preprocessing, self.device = preprocessing, device
        self._batch_size = BATCH_SIZES[device.type]
        self._source_class = source_class(modality)
        self._backbone = build_backbone(spec, preprocessing)
        self._backbone.freeze()
        load_weights(folder, self._backbone, WEIGHTS)
        self._backbone.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def embed(self, samples: Samples, show: Callable[[int], None] = lambda _: None) -> Samples:
        """The samples' features. `show` is told how many are done."""
        source = self._source_class(samples, self._preprocessing, self.device)

        def in_batches(size: int) -> list[NDArray[np.float32]]:
            pieces = []
            for batch in source.in_order(size):
                # A copy: the class token is a view that would keep all the tokens alive.
                pieces.append(self._backbone(batch.inputs).cpu().numpy().copy())
                show(min(len(pieces) * size, len(samples)))
            return pieces

        with torch.no_grad(), full_float32(self.device):
            pieces, self._batch_size = with_batches_that_fit(in_batches, self._batch_size)
        return as_features(samples, np.concatenate(pieces))


def as_features(samples: Samples, features: NDArray[np.float32]) -> Samples:
    return Samples(features, samples.labels, samples.classes, "features")


def fetch_weights(spec: ModelSpec, preprocessing: dict[str, Any]) -> bytes:
    """The content of the file `WEIGHTS`, from the model hub or the folder that `spec` names."""
    # A layer that the checkpoint lacks stays random, and must be the same each time.
    torch.manual_seed(0)
    backbone: Backbone = build_backbone(spec, preprocessing)
    if spec.weights:
        start_from(Path(spec.weights), backbone, [], exact=True)
    else:
        backbone.load_pretrained()
    backbone.freeze()
    return save(state_on_the_host(backbone))


def trained_part(record: ModelRecord) -> tuple[ModelSpec, dict[str, Any]]:
    """The model that a run has trained and saved, and its preprocessing.

    That is the plan's whole model or, with a frozen backbone, only the head.
    """
    if record.frozen is None:
        return record.plan.model, record.preprocessing
    return head_spec(record.plan.model), record.frozen.preprocessing


def head_spec(spec: ModelSpec) -> ModelSpec:
    """The model that trains in place of the frozen `spec`. Its inputs are the features."""
    return ModelSpec("_features", {"dropout": spec.settings.get("dropout", 0.0)})


def size_warning(preprocessing: dict[str, Any]) -> str | None:
    """A warning if the images are far smaller than in pretraining: the backbone cannot adapt."""
    own = preprocessing.get("own_side")
    if not own:
        return None
    stored = min(preprocessing["shape"][:2])
    given = preprocessing["side"] or stored
    if given < FAR_BELOW * own:
        return wording(
            f"The frozen backbone was pretrained at {own} pixels and gets images of {given}, which "
            f"can cost much accuracy. Set model.image_size to {own}."
        )
    if stored < FAR_BELOW * own:
        return wording(
            f"The images have {stored} pixels, and are enlarged for a backbone that was pretrained "
            f"at {own}. If the originals are larger, raise data.image_size."
        )
    return None
