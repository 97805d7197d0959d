"""A trained model: `weights.safetensors`, and `model.json` with all that rebuilds it.

A run that diverged has no weights. With a frozen backbone, they are those of the head alone.
"""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from calibrant.errors import DamagedFileError
from calibrant.storage.files import RESTORE, read_json, write_json
from calibrant.storage.whole import write_bytes

RECORD = "model.json"
WEIGHTS = "weights.safetensors"


def save_model(folder: Path, record: dict[str, Any], model: nn.Module) -> None:
    write_json(folder / RECORD, record)
    if not record["diverged"]:
        # Not save_file, which ignores the umask and so hides the file from the user's group.
        write_bytes(folder / WEIGHTS, save(state_on_the_host(model)))


def state_on_the_host(model: nn.Module) -> dict[str, Tensor]:
    return {k: v.to("cpu", copy=True).contiguous() for k, v in model.state_dict().items()}


def read_record(folder: Path) -> dict[str, Any]:
    return read_json(folder / RECORD)


def read_weights(folder: Path, name: str = WEIGHTS) -> dict[str, Tensor]:
    try:
        return load_file(folder / name)
    except (OSError, SafetensorError) as error:
        raise _unloadable(folder / name, error) from error


def load_weights(folder: Path, model: nn.Module, name: str = WEIGHTS) -> None:
    try:
        model.load_state_dict(read_weights(folder, name))
    except RuntimeError as error:
        raise _unloadable(folder / name, error) from error


def _unloadable(file: Path, error: Exception) -> DamagedFileError:
    return DamagedFileError(f"{file} cannot be loaded ({error})", RESTORE)
