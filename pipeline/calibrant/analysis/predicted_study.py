"""A study's saved predictions, found through its plan and never by listing a folder."""

from pathlib import Path
from typing import Any

from calibrant.storage.files import read_json
from calibrant.storage.predictions import TRAINING_RECORD, Predictions, seed_folder

SCALED = "+ts"


class PredictedStudy:
    def __init__(self, runs_plan: Path, folder: Path) -> None:
        plan = read_json(runs_plan)
        self.folder = folder
        self.seeds: list[int] = plan["seeds"]
        self.ood: list[str] = plan["ood"]
        self.rows: list[dict[str, Any]] = plan["rows"]
        self.runs: list[str] = [run["name"] for row in self.rows for run in row["runs"]]

    def record(self, run: str, seed: int) -> dict[str, Any]:
        """How the model was trained."""
        return read_json(seed_folder(self.folder / run, seed) / TRAINING_RECORD)

    def finished_seeds(self, run: str) -> list[int]:
        """Those that did not diverge. Only they have predictions."""
        return [seed for seed in self.seeds if not self.record(run, seed)["diverged"]]

    def predictions(self, run: str, seed: int, name: str) -> Predictions:
        return Predictions.load(seed_folder(self.folder / run, seed) / f"{name}.npz")

    def prediction_setting(self, run: str, seed: int, key: str) -> Any:
        """As whichever of the run's parts has it predicted with; None if none has."""
        parts = self.record(run, seed).get("prediction", {})
        return next((settings[key] for settings in parts.values() if key in settings), None)
