"""The content of `model.json`: all that rebuilds a model, and how its training went.

This file imports no large library, because analysis and export read records too.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self, TypedDict

from calibrant.errors import DamagedFileError
from calibrant.io.storage.files import RESTORE, read_json
from calibrant.io.storage.layout import MODEL_RECORD
from calibrant.io.storage.training_plan import TrainingPlan

# Where an imported model came from: the digest of each of its files, and notes for the report.
ImportRecord = TypedDict("ImportRecord", {"from": dict[str, str | None], "notes": list[str]})


@dataclass(frozen=True)
class EpochRecord:
    """The statistics of one finished epoch, by name, such as `nll` and `accuracy`."""

    epoch: int  # counted from 1
    train: dict[str, float]
    validation: dict[str, float]


@dataclass(frozen=True)
class FrozenRecord:
    """What a head on a frozen backbone records in addition. It is stored as one flat mapping."""

    preprocessing: dict[str, Any]  # from the backbone's features to the head's inputs
    backbone: str | None  # the digest of the backbone's weights
    warning: str | None  # for the report, if the images are too small for the backbone

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        preprocessing = dict(content)
        backbone = preprocessing.pop("backbone")
        warning = preprocessing.pop("warning", None)
        return cls(preprocessing, backbone, warning)

    def to_json(self) -> dict[str, Any]:
        return self.preprocessing | {"backbone": self.backbone, "warning": self.warning}


@dataclass(frozen=True)
class ModelRecord:
    plan: TrainingPlan
    seed: int
    classes: list[str]
    modality: str
    # From a sample to the backbone's input. The batch source and the model choose the keys.
    preprocessing: dict[str, Any]

    # How it was trained. An imported model has none of these, and early releases lack some.
    parameters: int | None = None
    precision: str | None = None
    device: str | None = None
    threads: int | None = None
    processes: int | None = None
    torch: str | None = None  # its version, with the build
    libraries: dict[str, str | None] | None = None  # the version of each that the run used
    seconds: float | None = None

    diverged: str | None = None  # when and how, if it did. The model then has no weights
    history: list[EpochRecord] = field(default_factory=list)
    kept_epoch: int | None = None  # with `recipe.keep: best`. Otherwise it is the last
    # What a solved model chose on validation data, such as its strength. It has no epochs.
    chosen: dict[str, float] | None = None
    frozen: FrozenRecord | None = None
    imported: ImportRecord | None = None
    calibrant: str | None = None  # the Calibrant that made the model

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        """Read a record of any release. What it lacks gets the default."""
        values = {each.name: content[each.name] for each in fields(cls) if each.name in content}
        values["plan"] = TrainingPlan.from_json(content["plan"])
        values["history"] = [EpochRecord(**epoch) for epoch in content.get("history", [])]
        if "frozen" in content:
            values["frozen"] = FrozenRecord.from_json(content["frozen"])
        return cls(**values)

    @classmethod
    def read(cls, model_folder: Path) -> Self:
        return cls.from_json(read_json(model_folder / MODEL_RECORD))

    def to_json(self) -> dict[str, Any]:
        """The stored form. It leaves out the fields that are None, except `diverged`."""
        content = asdict(self) | {"plan": self.plan.to_json()}
        if self.frozen:
            content["frozen"] = self.frozen.to_json()
        return {
            key: value for key, value in content.items() if value is not None or key == "diverged"
        }


def read_record(folder: Path) -> ModelRecord:
    """`ModelRecord.read`, with a message for a file that lacks an entry."""
    try:
        return ModelRecord.read(folder)
    except (KeyError, TypeError) as error:
        cause = f"{folder / MODEL_RECORD} cannot be loaded ({error})"
        raise DamagedFileError(cause, RESTORE) from error
