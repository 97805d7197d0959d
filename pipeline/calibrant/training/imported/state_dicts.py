"""A file of weights as a backbone's tensors and a linear head, however they are nested."""

import argparse
import pickle
import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from calibrant.errors import CalibrantError
from calibrant.messages import summarize_names
from calibrant.models import Backbone

Tensors = dict[str, Tensor]
CLASS_KEYS = ("classes", "class_names", "class_to_idx", "label2id")
# Counters and constants, which some versions of a library save and others do not.
UNLEARNED = re.compile(
    r"(num_batches_tracked|position_ids|token_type_ids|relative_position_index)$"
)


def read_checkpoint(path: Path) -> Mapping[Any, Any]:
    """Through torch's restricted loader, which runs no code of the file's."""
    with path.open("rb") as file:
        is_safetensors = file.read(9)[4:] == b"\0\0\0\0{"
    try:
        # Training scripts often save their arguments beside the weights.
        with torch.serialization.safe_globals([argparse.Namespace]), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            read = load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # Each layer of each format has its own.
        held = re.search(r"GLOBAL (\S+)", str(error))
        problem = "is corrupt, or no state dict of PyTorch or safetensors"
        if held and isinstance(error, pickle.UnpicklingError):
            problem = f"holds an object of {held[1]}, and loading that could run code"
        raise CalibrantError(
            f"{path} {problem}. Save it with torch.save(model.state_dict(), FILE)."
        ) from error
    if not isinstance(read, Mapping):
        raise CalibrantError(f"{path} holds no state dict.")
    return read


def saved_classes(checkpoint: Mapping[Any, Any]) -> list[str] | None:
    for listed in (checkpoint.get(key) for key in CLASS_KEYS):
        if isinstance(listed, Mapping | list | tuple) and listed:
            order = (
                sorted(listed, key=listed.__getitem__) if isinstance(listed, Mapping) else listed
            )
            return list(map(str, order))
    return None


def load_backbone(
    backbone: Backbone, checkpoint: Mapping[Any, Any], entry: str | None
) -> tuple[Tensor, Tensor | None, list[str]]:
    """Returns the head's weight and bias, and the names of the tensors that were not used."""
    own = {k: v for k, v in backbone.state_dict().items() if not UNLEARNED.search(k)}
    # A backbone may hold a library's network under one name, which the checkpoint knows nothing of.
    if len({name.partition(".")[0] for name in own}) == 1:
        own = {name.partition(".")[2]: tensor for name, tensor in own.items()}
    first, entries = next(iter(own)), dict(_entries(checkpoint))
    places = [
        (name, key.removesuffix(first))
        for name, tensors in entries.items()
        for key in tensors
        if f".{key}".endswith(f".{first}")
    ]
    whole = {_title(*p): p for p in places if all(p[1] + key in entries[p[0]] for key in own)}
    if not whole:
        name, prefix = next(iter(places), (max(entries, key=lambda n: len(entries[n])), ""))
        lacking = next(key for key in own if prefix + key not in entries[name])
        raise CalibrantError(
            f"the checkpoint is of another architecture than `model`: it lacks {lacking}. Its "
            f"tensors are: {summarize_names(list(entries[name])) or 'none'}."
        )
    chosen = [title for title in whole if entry in (None, title)]
    if len(chosen) != 1:
        lines = "".join(f"\n  entry: '{title}'" for title in whole)
        raise CalibrantError(f"say which of the checkpoint's models is meant:{lines}")
    name, prefix = whole[chosen[0]]
    theirs = {k: v for k, v in entries[name].items() if not UNLEARNED.search(k)}
    for key, tensor in own.items():
        if (given := theirs.pop(prefix + key)).shape != tensor.shape:
            raise CalibrantError(
                f"{key} has the shape {tuple(given.shape)} in the checkpoint, and "
                f"{tuple(tensor.shape)} in `model`. Check the architecture, `image_size`, and "
                "that `mean` has a number for each of the model's channels."
            )
        tensor.copy_(given)
    inner = {k: v for k, v in theirs.items() if k.startswith(prefix)} or theirs
    return *_head(inner, backbone.width), sorted(theirs.keys() - inner.keys())


def _entries(content: Mapping[Any, Any], name: str = "") -> Iterator[tuple[str, Tensors]]:
    yield name, {str(key): each for key, each in content.items() if isinstance(each, Tensor)}
    for key, each in content.items():
        if isinstance(each, Mapping) and name.count(".") < 2:
            yield from _entries(each, _title(name, str(key)))


def _title(name: str, inner: str) -> str:
    return f"{name}.{inner}".strip(".") or "."


def _head(left: Tensors, width: int) -> tuple[Tensor, Tensor | None]:
    weights = [key for key in left if key.endswith("weight") and left[key].ndim > 1]
    if len(weights) == 1 and left.keys() <= {weights[0], bias := f"{weights[0][:-6]}bias"}:
        weight = left[weights[0]].flatten(1)
        if weight.shape[1] == width:
            return weight, left.get(bias)
    raise CalibrantError(
        f"beside the backbone, the checkpoint must hold one linear layer on {width} features. It "
        f"has: {summarize_names(list(left)) or 'nothing'}. For another head, import a folder that "
        "timm or transformers saved, or the model's predictions."
    )
