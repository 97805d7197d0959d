"""Starting weights in a folder outside the pipeline: checking the folder, and digesting it.

DVC does not track such a folder. So its files' digests go into the plan, and a change of the
weights then trains the runs again.
"""

import re
from pathlib import Path
from typing import Any

from calibrant.errors import SettingError
from calibrant.io.storage.layout import MODEL_RECORD
from calibrant.io.storage.remembered import remembered_digest
from calibrant.io.storage.training_plan import ModelSpec
from calibrant.messages import nearest_path

MODEL_FILES = (MODEL_RECORD, "weights.safetensors")


def check_weights(root: Path, folder: Any, key: str) -> str:
    """Check that `model.weights` names the folder of a model that another study trained."""
    if not isinstance(folder, str) or not folder:
        raise SettingError(key, f"should be the path of a model's folder, not {folder!r}.")
    if not (root / folder).exists():
        advice = "If another study is to train that model, run that study first."
        raise SettingError(key, f"'{folder}' does not exist. {nearest_path(root, folder)} {advice}")
    if not all((root / folder / name).is_file() for name in MODEL_FILES):
        raise SettingError(
            key,
            f"'{folder}' lacks {' or '.join(MODEL_FILES)}. Name a folder such as "
            "../pretraining/out/models/RUN/seed-0.",
        )
    if (root / folder).resolve().is_relative_to((root / "out").resolve()):
        raise SettingError(
            key, f"'{folder}' is this study's own output. Copy it elsewhere, and name the copy."
        )
    return folder


def check_pretrained(root: Path, name: str | None, key: str) -> None:
    """Check that `model.pretrained` is a folder, or has the form of a name on the model hub."""
    if name and ((root / name).is_file() or re.search(r"\.(pth?|ckpt|bin|safetensors)$", name)):
        raise SettingError(
            key,
            f"'{name}' is a checkpoint, and this key takes a name on the model hub or a model's "
            "folder. To judge a trained checkpoint, list it under `imports`.",
        )
    if name and not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name) and not (root / name).is_dir():
        raise SettingError(key, f"'{name}' is no folder. {nearest_path(root, name)}")


class OutsideDigests:
    """Reads each folder once, however many runs start from it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._known: dict[str, dict[str, str | None]] = {}

    def of(self, model: ModelSpec) -> dict[str, str | None]:
        """The digest of each file that the model starts from. A model of the hub has no files."""
        folder = model.weights or model.settings.get("pretrained")
        if not folder or not (self._root / folder).is_dir():
            return {}
        if folder not in self._known:
            files = sorted(file for file in (self._root / folder).glob("[!.]*") if file.is_file())
            self._known[folder] = {
                f"{folder}/{file.name}": remembered_digest(file) for file in files
            }
        return self._known[folder]
