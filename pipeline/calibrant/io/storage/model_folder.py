"""Reads and writes a model's folder: `weights.safetensors`, and its record in `model.json`.

A run that diverged has no weights. With a frozen backbone, they are those of the head alone.
"""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from calibrant.errors import DamagedFileError
from calibrant.io.storage.atomic import write_bytes
from calibrant.io.storage.files import RESTORE, write_json
from calibrant.io.storage.layout import MODEL_RECORD, WEIGHTS
from calibrant.io.storage.model_record import ModelRecord


def save_model(folder: Path, record: ModelRecord, model: nn.Module) -> None:
    write_json(folder / MODEL_RECORD, record.to_json())
    if not record.diverged:
        # Not save_file, which ignores the umask and so hides the file from the user's group.
        write_bytes(folder / WEIGHTS, save(state_on_the_host(model)))


def state_on_the_host(model: nn.Module) -> dict[str, Tensor]:
    """A copy of the model's tensors as safetensors needs them: contiguous, and not shared."""
    state = model.state_dict()
    return {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in state.items()}


def read_weights(folder: Path, name: str = WEIGHTS) -> dict[str, Tensor]:
    try:
        return load_file(folder / name)
    except (OSError, SafetensorError) as error:
        raise _unloadable(folder / name, error) from error


def add_missing_buffers(model: nn.Module, state: dict[str, Tensor], device: torch.device) -> None:
    """Register the buffers of `state` that a method's hooks added while the model trained."""
    modules = dict(model.named_modules())
    for key in sorted(state.keys() - model.state_dict().keys()):
        owner, _, name = key.rpartition(".")
        if owner in modules and getattr(modules[owner], name, None) is None:
            modules[owner].register_buffer(name, torch.empty_like(state[key], device=device))


def load_weights(
    folder: Path, model: nn.Module, name: str = WEIGHTS, with_new_buffers: bool = False
) -> None:
    state = read_weights(folder, name)
    if with_new_buffers:
        add_missing_buffers(model, state, torch.device("cpu"))
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        raise _unloadable(folder / name, error) from error


def _unloadable(file: Path, error: Exception) -> DamagedFileError:
    return DamagedFileError(f"{file} cannot be loaded ({error})", RESTORE)
