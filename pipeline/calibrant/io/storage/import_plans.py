"""The plan of the `imports` stage, which holds a plan for each imported model.

Each model's plan is complete by itself, so that a change to one import leaves the others' results
as they are.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from calibrant.io.storage.plan_file import StagePlan
from calibrant.io.storage.prediction_form import ReadingKeys
from calibrant.io.storage.training_plan import ModelSpec

IMPORTED_PART = "_imported"  # the file in `methods` that stands in for a checkpoint's method


@dataclass(frozen=True)
class CheckpointEntry:
    """What params.yaml declares about one checkpoint."""

    path: str
    model: ModelSpec
    modality: str
    weights_key: str | None  # in a file that holds several sets of weights
    classes: list[str | int] | None
    mean: list[float] | None
    std: list[float] | None
    allow_chance: bool
    temperature: float | None = None  # the model divides its logits by this
    match_by_order: bool = False
    ignore_tensors: Sequence[str] = ()


@dataclass(frozen=True)
class SavedEntry:
    """What params.yaml declares about one model's saved predictions: its file for each set."""

    validation: str
    test: str
    ood: dict[str, str]
    reading: ReadingKeys


@dataclass(frozen=True)
class CheckpointPlan(StagePlan):
    run: str
    checkpoint: CheckpointEntry
    sets: list[str]  # the file stems of the sets to predict
    shifted_features: bool = False  # as in `PredictPlan`

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        entry = dict(content["checkpoint"])
        entry["model"] = ModelSpec(**entry["model"])
        return cls.from_json_and(content, checkpoint=CheckpointEntry(**entry))


@dataclass(frozen=True)
class SavedPlan(StagePlan):
    run: str
    saved: SavedEntry
    # How `split` cuts the test set. The saved test predictions are cut in the same way.
    held_out_classes: list[int | str]
    test_samples: int | None

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        entry = dict(content["saved"])
        entry["reading"] = ReadingKeys(**entry["reading"])
        return cls.from_json_and(content, saved=SavedEntry(**entry))


@dataclass(frozen=True)
class ImportsPlan(StagePlan):
    rows: dict[str, list[CheckpointPlan | SavedPlan]]  # each row has a model for each seed

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        rows = {name: list(map(_model_plan, models)) for name, models in content["rows"].items()}
        return cls.from_json_and(content, rows=rows)


def _model_plan(content: Mapping[str, Any]) -> CheckpointPlan | SavedPlan:
    if "checkpoint" in content:
        return CheckpointPlan.from_json(content)
    return SavedPlan.from_json(content)
