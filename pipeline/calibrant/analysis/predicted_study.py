"""Gives access to a study's saved predictions and training records.

It finds them through the plan and never lists a folder, since the outputs of removed runs stay on
disk.
"""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from calibrant.analysis.plans import RunsPlan
from calibrant.io.storage.files import read_arrays, read_json
from calibrant.io.storage.layout import (
    HEAD,
    IMPORTED,
    MARKS,
    NEARNESS,
    TRAINING_RECORD,
    features_file,
    ood_set,
    seed_folder,
)
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.prediction_record import PredictionRecord
from calibrant.io.storage.predictions import Head, Predictions


class PredictedStudy:
    def __init__(self, outputs: Path) -> None:
        plan = RunsPlan.read(outputs / "plan/runs.json")
        self.outputs, self.folder = outputs, outputs / "predictions"
        self.seeds = plan.seeds
        self._seeds_by_run = plan.seeds_by_run
        self.fitted_once = plan.fitted_once
        self.ood = plan.ood
        self.baseline = plan.baseline
        self.rows = plan.rows
        self.runs = [run for row in self.rows for run in row.run_names]
        self.imports = {name: list(range(count)) for name, count in plan.imports.items()}
        self.trained = [run for run in self.runs if run not in self.imports]
        self.has_seeds = any(run not in self.fitted_once for run in self.trained)

    @cached_property
    def classes(self) -> list[str]:
        return self.record(self.runs[0], self.seeds_of(self.runs[0])[0]).classes

    def record(self, run: str, seed: int) -> PredictionRecord:
        """The record of how the model was trained or imported."""
        return PredictionRecord.from_json(read_json(self._folder(run, seed) / TRAINING_RECORD))

    def model_record(self, run: str, seed: int) -> ModelRecord:
        """The record of a run that has a network, as it was when the network predicted."""
        model = self.record(run, seed).model
        assert model is not None
        return model

    def seeds_of(self, run: str) -> list[int]:
        return self.imports.get(run) or self._seeds_by_run.get(run, self.seeds)

    def has_set(self, run: str, name: str) -> bool:
        """Whether the run has predictions on the named set. An imported one may lack some."""
        sets = self.record(run, 0).sets if run in self.imports else None
        return sets is None or name in sets

    def ood_of(self, run: str) -> list[str]:
        return [name for name in self.ood if self.has_set(run, ood_set(name))]

    def model_folder(self, run: str, seed: int) -> Path:
        kind = "imported" if run in self.imports else "models"
        return seed_folder(self.outputs / kind / run, seed)

    def finished_seeds(self, run: str) -> list[int]:
        """The seeds that did not diverge. Only they have predictions."""
        return [seed for seed in self.seeds_of(run) if not self.record(run, seed).diverged]

    def predictions(self, run: str, seed: int, name: str) -> Predictions:
        return Predictions.load(self._folder(run, seed) / f"{name}.npz")

    def with_features(self, run: str, seed: int, name: str) -> Predictions:
        saved = read_arrays(features_file(self._folder(run, seed), name))
        head = None
        if name == "train" and self.has_head(run, seed):
            head = Head(**read_arrays(self._folder(run, seed) / HEAD))
        return replace(self.predictions(run, seed, name), features=saved["features"], head=head)

    def has_head(self, run: str, seed: int) -> bool:
        return (self._folder(run, seed) / HEAD).is_file()

    def can_feed(self, run: str, seed: int, needs_head: bool) -> bool:
        """Whether the model's training features were saved, and if need be its linear head."""
        return self.has_features(run, seed, "train") and (
            self.has_head(run, seed) or not needs_head
        )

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
        for settings in self.record(run, seed).settings.values():
            if key in settings:
                return settings[key]
        return None

    def _folder(self, run: str, seed: int) -> Path:
        return seed_folder(self.folder / (IMPORTED if run in self.imports else "") / run, seed)
