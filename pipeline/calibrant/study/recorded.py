"""What dvc.lock says that a stage last ran with, read without DVC, which is slow to import."""

import json
from pathlib import Path
from typing import Any

import yaml

from calibrant.errors import CalibrantError
from calibrant.io.storage.digests import dvc_digest
from calibrant.io.storage.files import json_text, read_json
from calibrant.io.storage.layout import MODEL_RECORD, seed_folder
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.io.storage.yaml_file import read_yaml
from calibrant.study.guard import plan_path


def train_stage(run: str, seed: int) -> str:
    return f"train@{run}-{seed}"


def plan_entries(plan: TrainingPlan) -> dict[str, Any]:
    """A training plan's settings by their keys in params.yaml, and its outside files' digests."""

    def under(prefix: str, settings: dict[str, Any]) -> dict[str, Any]:
        return {f"{prefix}.{key}": settings[key] for key in sorted(settings)}

    entries = under("recipe", plan.recipe)
    entries["model.name"] = plan.model.name
    entries["model.weights"] = plan.model.weights
    entries["model.frozen"] = plan.model.frozen
    entries |= under("model", plan.model.settings)
    entries["methods"] = [part.name for part in plan.parts]
    for part in [plan.solver] if plan.solver else plan.parts:
        entries |= under(f"methods.{part.name}", part.settings)
    return entries | plan.outside


def plan_differences(old: TrainingPlan, new: TrainingPlan) -> list[str]:
    """The settings and the files in which two plans differ."""
    before, after = plan_entries(old) | old.code, plan_entries(new) | new.code
    return [key for key in after | before if before.get(key) != after.get(key)]


class Recorded:
    """A study's dvc.lock. `stages` has its entry for each stage that has run."""

    def __init__(self, root: Path) -> None:
        self._root = root
        text = (root / "dvc.lock").read_bytes() if (root / "dvc.lock").is_file() else b""
        # This loader keeps every value as text. Otherwise a digest such as 12e345… is a number.
        try:
            lock = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)) or {}
            self.stages: dict[str, Any] = dict(lock.get("stages", {}))
        except (yaml.YAMLError, AttributeError, ValueError) as error:
            raise CalibrantError("dvc.lock is damaged. `calibrant run` repairs it.") from error

    def training_plan(self, run: str, seed: int) -> TrainingPlan | None:
        """The plan that dvc.lock records for a model, or None if it is not in the workspace.

        After an upgrade or a `dvc commit`, that is a later plan than the one in its model.json.
        """
        texts = []
        plan_file = self._root / plan_path(f"train/{run}")
        if plan_file.is_file():
            texts.append(plan_file.read_bytes())
        record = seed_folder(self._root / "out/models" / run, seed) / MODEL_RECORD
        if record.is_file():
            texts.append(json_text(read_json(record)["plan"], sort_keys=True).encode())
        dependencies = self.stages.get(train_stage(run, seed), {}).get("deps", [])
        digests = {dependency.get("md5") for dependency in dependencies}
        for text in texts:
            if dvc_digest(text) in digests:
                return TrainingPlan.from_json(json.loads(text))
        return None

    def changed_sections(self) -> list[str]:
        """The sections of params.yaml that have changed since the study was last planned."""
        if "plan" not in self.stages:
            return []
        planned = read_yaml(self._root / "dvc.lock")["stages"]["plan"].get("params", {})
        before, now = planned.get("params.yaml") or {}, read_yaml(self._root / "params.yaml")
        return [section for section in before | now if before.get(section) != now.get(section)]
