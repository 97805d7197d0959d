"""Opens a file of weights, and finds what was saved beside them."""

import argparse
import pickle
import re
import types
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path, PosixPath
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from calibrant.errors import CalibrantError
from calibrant.io.objections.checkpoints import is_for_training

Tensors = dict[str, Tensor]
CLASS_KEYS = ("classes", "class_names", "class_to_idx", "label2id", "idx_to_class", "id2label")
# What torch.compile, FSDP and activation checkpointing put into a tensor's name, at any depth.
WRAPPERS = re.compile(r"(?<![^.])(_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)(\.|$)")
MEAN = re.compile(r"(.*\.)?_?((pixel|img|image|input|data|norm|normalize)_)?mean")
DEEPEST_ENTRY = 3


def read_checkpoint(path: Path) -> Mapping[Any, Any]:
    """Read it through torch's restricted loader, which runs no code of the file's."""
    with path.open("rb") as file:
        is_safetensors = file.read(9)[4:] == b"\0\0\0\0{"
    try:
        with torch.serialization.safe_globals(_plain_data()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            read = load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # Each layer of each format has its own.
        held = re.search(r"GLOBAL (\S+)", str(error))
        problem = "is corrupt, or is not just tensors and plain values of PyTorch or safetensors"
        if held and isinstance(error, pickle.UnpicklingError):
            problem = f"holds an object of {held[1]}, and loading that could run code"
        raise CalibrantError(
            f"{path} {problem}. Save it with torch.save(model.state_dict(), FILE)."
        ) from error
    if not isinstance(read, Mapping):
        raise CalibrantError(f"{path} holds no state dict.")
    return read


def saved_number(folder: Path, name: str) -> float | None:
    """Return the value of a tensor in a folder's safetensors files, if it is a single number."""
    for file in sorted(folder.glob("*.safetensors")):
        with safe_open(file, "pt") as saved:
            if name in set(saved.keys()) and (tensor := saved.get_tensor(name)).numel() == 1:
                return float(tensor)
    return None


class _ArrayAsList(list[Any]):
    """Takes a saved NumPy array's place, whose own class could be made to point anywhere."""

    def __init__(self, *_: object) -> None:
        super().__init__()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, _, dtype, _, content = state
        self.extend(np.frombuffer(content, dtype).tolist())


def _plain_data() -> list[Any]:
    """What training scripts save beside the weights: their arguments, and NumPy's numbers."""
    allowed: list[Any] = [argparse.Namespace, types.SimpleNamespace, PosixPath, np.dtype]
    allowed += {type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"}
    allowed.append((_ArrayAsList, "numpy.ndarray"))
    for module in ("numpy.core.multiarray", "numpy._core.multiarray"):  # NumPy 1 and 2
        allowed += [(_number, f"{module}.scalar"), (_ArrayAsList, f"{module}._reconstruct")]
    return allowed


def _number(dtype: np.dtype[Any], content: bytes) -> Any:
    return np.frombuffer(content, dtype).item()


def dictionaries(
    content: Mapping[Any, Any], name: str = ""
) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    """Yield the checkpoint itself and each dictionary or set of arguments in it, with its name."""
    yield name, content
    for key, each in content.items():
        is_arguments = isinstance(each, argparse.Namespace | types.SimpleNamespace)
        inner = vars(each) if is_arguments else each
        if isinstance(inner, Mapping) and name.count(".") + 1 < DEEPEST_ENTRY:
            yield from dictionaries(inner, full_name(name, key))


def full_name(dictionary: str, key: Any) -> str:
    return f"{dictionary}.{key}".strip(".")


def tensors_in(content: Mapping[Any, Any]) -> Tensors:
    """Return a dictionary's tensors, with the images' mean and std if those are plain lists."""
    tensors = {str(key): each for key, each in content.items() if isinstance(each, Tensor)}
    for key, each in content.items():
        is_numbers = isinstance(each, list | tuple) and {*map(type, each)} <= {float, int}
        if is_numbers and MEAN.fullmatch(re.sub(r"std$", "mean", str(key))):
            tensors[str(key)] = torch.tensor(each)
    return {WRAPPERS.sub("", key): each for key, each in tensors.items()}


def saved_classes(checkpoint: Mapping[Any, Any]) -> list[str] | None:
    """Return the names of the model's outputs, in their order, if they were saved."""
    for listed in (checkpoint.get(key) for key in CLASS_KEYS):
        if isinstance(listed, Mapping) and listed:
            if all(isinstance(each, str) for each in listed.values()):
                listed = {name: index for index, name in listed.items()}
            if all(str(index).isdecimal() for index in listed.values()):
                return [str(name) for name, _ in sorted(listed.items(), key=lambda e: int(e[1]))]
        elif isinstance(listed, list | tuple) and listed:
            return list(map(str, listed))
    return None


def saved_standardisation(tensors: Tensors) -> tuple[list[str], list[float], list[float]] | None:
    """Find a pair of tensors such as `normalize.mean` and `normalize.std`, one number a channel.

    Return their names, and their values for pixels from 0 to 1.
    """
    for name, mean in tensors.items():
        partner = f"{name.removesuffix('mean')}std"
        std = tensors.get(partner)
        if MEAN.fullmatch(name) and std is not None and mean.numel() == std.numel() in (1, 3):
            if is_for_training(name):
                continue
            # On a scale of 0 to 1, pixels cannot vary by more than 1.
            scale = 255 if std.max() > 1 else 1
            means, stds = ((each.flatten() / scale).tolist() for each in (mean, std))
            return [name, partner], means, stds
    return None
