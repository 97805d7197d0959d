"""A trained model: `weights.safetensors`, and `model.json` with all that rebuilds it.

A run that diverged has a record and no weights.
"""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from calibrant.errors import DamagedFileError
from calibrant.storage.files import read_json, write_json

RECORD = "model.json"
WEIGHTS = "weights.safetensors"


def save_model(folder: Path, record: dict[str, Any], model: nn.Module) -> None:
    write_json(folder / RECORD, record)
    if not record["diverged"]:
        weights = {
            name: value.to("cpu", copy=True).contiguous()
            for name, value in model.state_dict().items()
        }
        # Not save_file, which ignores the umask and so hides the file from the user's group.
        (folder / WEIGHTS).write_bytes(save(weights))


def read_record(folder: Path) -> dict[str, Any]:
    return read_json(folder / RECORD)


def read_weights(folder: Path) -> dict[str, Tensor]:
    try:
        return load_file(folder / WEIGHTS)
    except (OSError, SafetensorError) as error:
        raise _unloadable(folder, error) from error


def load_weights(folder: Path, model: nn.Module) -> None:
    try:
        model.load_state_dict(read_weights(folder))
    except RuntimeError as error:
        raise _unloadable(folder, error) from error


def _unloadable(folder: Path, error: Exception) -> DamagedFileError:
    return DamagedFileError(
        f"{folder / WEIGHTS} cannot be loaded ({error})",
        "Restore it with `dvc checkout --force`, or train it again with `dvc repro --force`.",
    )
