"""Gives access to a study's saved predictions and training records.

It finds them through the plan and never lists a folder, since the outputs of removed runs stay on
disk.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from calibrant.analysis.results import Setting
from calibrant.io.storage.files import read_arrays, read_json
from calibrant.io.storage.predictions import (
    IMPORTED,
    MARKS,
    NEARNESS,
    TRAINING_RECORD,
    Predictions,
    features_file,
    ood_set,
    seed_folder,
)


@dataclass(frozen=True)
class PlannedRow:
    """A row of the results. `runs` has the runs that compete for it, with their coefficients."""

    name: str
    method: str
    baseline: str
    overrides: dict[str, Setting]
    runs: dict[str, float | None]


class PredictedStudy:
    def __init__(self, outputs: Path) -> None:
        plan = read_json(outputs / "plan/runs.json")
        self.outputs, self.folder = outputs, outputs / "predictions"
        self.seeds: list[int] = plan["seeds"]
        self._seeds_by_run: dict[str, list[int]] = plan.get("seeds_by_run", {})
        self.ood: list[str] = plan["ood"]
        self.baseline: str = plan.get("baseline", "")  # Releases up to 0.2.0 did not name it.
        self.rows: list[PlannedRow] = []
        for row in plan["rows"]:
            coefficients = {run["name"]: run["coefficient"] for run in row["runs"]}
            self.rows.append(PlannedRow(**row | {"runs": coefficients}))
        self.runs = [run for row in self.rows for run in row.runs]
        self.imports = {name: [*range(count)] for name, count in plan.get("imports", {}).items()}
        self.trained = [run for run in self.runs if run not in self.imports]

    @cached_property
    def classes(self) -> list[str]:
        return list(self.record(self.runs[0], self.seeds_of(self.runs[0])[0])["classes"])

    def record(self, run: str, seed: int) -> dict[str, Any]:
        """The record of how the model was trained or imported."""
        return read_json(self._folder(run, seed) / TRAINING_RECORD)

    def seeds_of(self, run: str) -> list[int]:
        return self.imports.get(run) or self._seeds_by_run.get(run, self.seeds)

    def has_set(self, run: str, name: str) -> bool:
        """Whether the run has predictions on the named set. An imported one may lack some."""
        imported = self.record(run, 0)["imported"] if run in self.imports else {}
        return name in imported.get("sets", [name])

    def ood_of(self, run: str) -> list[str]:
        return [name for name in self.ood if self.has_set(run, ood_set(name))]

    def model_folder(self, run: str, seed: int) -> Path:
        kind = "imported" if run in self.imports else "models"
        return seed_folder(self.outputs / kind / run, seed)

    def finished_seeds(self, run: str) -> list[int]:
        """The seeds that did not diverge. Only they have predictions."""
        return [seed for seed in self.seeds_of(run) if not self.record(run, seed)["diverged"]]

    def predictions(self, run: str, seed: int, name: str) -> Predictions:
        return Predictions.load(self._folder(run, seed) / f"{name}.npz")

    def with_features(self, run: str, seed: int, name: str) -> Predictions:
        saved = read_arrays(features_file(self._folder(run, seed), name))
        return replace(self.predictions(run, seed, name), features=saved["features"])

    def has_features(self, run: str, seed: int, name: str) -> bool:
        return features_file(self._folder(run, seed), name).is_file()

    def nearness(self, run: str, seed: int) -> dict[str, Any]:
        """Each set's distances to the training set. Imported predictions have none."""
        file = self._folder(run, seed) / NEARNESS
        return read_arrays(file) if file.is_file() else {}

    def marks_file(self, run: str, seed: int) -> Path:
        return self._folder(run, seed) / MARKS

    def prediction_setting(self, run: str, seed: int, key: str) -> Any:
        """A setting that the model predicted with, such as `passes`, or None if it has none."""
        for settings in self.record(run, seed).get("prediction", {}).values():
            if key in settings:
                return settings[key]
        return None

    def _folder(self, run: str, seed: int) -> Path:
        return seed_folder(self.folder / (IMPORTED if run in self.imports else "") / run, seed)
