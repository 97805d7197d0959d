"""What dvc.lock says that a stage last ran with, read without DVC, which is slow to import."""

import json
from pathlib import Path
from typing import Any

import yaml

from calibrant.errors import CalibrantError
from calibrant.io.storage.digests import dvc_digest
from calibrant.io.storage.files import json_text, read_json
from calibrant.io.storage.predictions import seed_folder
from calibrant.io.storage.yaml_file import read_yaml
from calibrant.study.guard import PLAN_FOLDER


def train_stage(run: str, seed: int) -> str:
    return f"train@{run}-{seed}"


def plan_entries(plan: dict[str, Any]) -> dict[str, Any]:
    """A training plan's settings, by their keys in params.yaml, and its outside files."""
    keys = {f"recipe.{key}": value for key, value in plan["recipe"].items()}
    keys |= {"model.name": plan["model"]["name"], "model.weights": plan["model"].get("weights")}
    keys["model.frozen"] = plan["model"].get("frozen", False)
    keys |= {f"model.{key}": value for key, value in plan["model"]["settings"].items()}
    keys["methods"] = [part["name"] for part in plan["parts"]]
    for part in plan["parts"]:
        keys |= {f"methods.{part['name']}.{k}": v for k, v in part["settings"].items()}
    return keys | plan.get("outside", {})


def plan_differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    before, after = (plan_entries(plan) | plan["code"] for plan in (old, new))
    return [key for key in after | before if before.get(key) != after.get(key)]


class Recorded:
    def __init__(self, root: Path) -> None:
        self._root = root
        text = (root / "dvc.lock").read_bytes() if (root / "dvc.lock").is_file() else b""
        # All as text, or a digest such as 12e345… would be a number.
        try:
            lock = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)) or {}
            self.stages: dict[str, Any] = dict(lock.get("stages", {}))
        except (yaml.YAMLError, AttributeError, ValueError) as error:
            raise CalibrantError("dvc.lock is damaged. `calibrant run` repairs it.") from error

    def training_plan(self, run: str, seed: int) -> dict[str, Any] | None:
        """The plan that the model counts as made by. None if it is not in the workspace.

        After an upgrade or a `dvc commit`, that is a later plan than the one in its model.json.
        """
        texts = []
        if (file := self._root / PLAN_FOLDER / "train" / f"{run}.json").is_file():
            texts.append(file.read_bytes())
        if (file := seed_folder(self._root / "out/models" / run, seed) / "model.json").is_file():
            texts.append(json_text(read_json(file)["plan"], sort_keys=True).encode())
        deps = self.stages.get(train_stage(run, seed), {}).get("deps", [])
        digests = {dep.get("md5") for dep in deps}
        return next((json.loads(text) for text in texts if dvc_digest(text) in digests), None)

    def changed_sections(self) -> list[str]:
        """Of params.yaml, since the study was last planned."""
        if "plan" not in self.stages:
            return []
        planned = read_yaml(self._root / "dvc.lock")["stages"]["plan"].get("params", {})
        before, now = planned.get("params.yaml") or {}, read_yaml(self._root / "params.yaml")
        return [section for section in before | now if before.get(section) != now.get(section)]
