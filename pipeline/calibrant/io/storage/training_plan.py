"""The plans of one run: what decides its models, which seeds train, and what they predict.

`plan` writes them as JSON, and a model's record keeps a copy of its training plan. This file
imports no large library, because planning, analysis and export read plans too.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from calibrant.io.storage.plan_file import Plan, StagePlan


@dataclass(frozen=True)
class PartSpec:
    """One part of a method: the name of a file in `methods`, and values for its `Settings`."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelSpec:
    """A backbone: the name of a file in `models`, and values for its `Settings`."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    weights: str | None = None  # the folder of another study's model, to start from
    frozen: bool = False  # whether only a head trains, on the backbone's features

    def to_json(self) -> dict[str, Any]:
        content: dict[str, Any] = {"name": self.name, "settings": self.settings}
        if self.weights:
            content["weights"] = self.weights
        if self.frozen:
            content["frozen"] = True
        return content


@dataclass(frozen=True)
class TrainingPlan(StagePlan):
    """All that decides a run's model, apart from the seed and the data."""

    run: str  # the run's name, such as per=0.1
    model: ModelSpec
    parts: list[PartSpec]
    recipe: dict[str, Any]  # values for `config.recipe.Recipe`
    # A digest of the code that computes the training set's means. Runs that agree share them.
    averaging: str | None = None
    # A digest of the code that computes a frozen backbone's features. Runs that agree share them.
    embedding: str | None = None
    # A digest of the code that solves for the weights that a head on those features starts from.
    head_start: str | None = None
    # A file of `solved` and its settings. Such a run has no parts and no recipe.
    solver: PartSpec | None = None

    @property
    def needs_torch(self) -> bool:
        return self.solver is None or self.model.frozen

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        """Read a plan of any release. Keys that are no longer used are ignored."""
        return cls(
            run=content["run"],
            model=ModelSpec(**content["model"]),
            parts=[PartSpec(**part) for part in content["parts"]],
            recipe=content["recipe"],
            outside=content.get("outside", {}),
            code=content.get("code", {}),
            averaging=content.get("averaging"),
            embedding=content.get("embedding"),
            head_start=content.get("head_start"),
            solver=PartSpec(**content["solver"]) if "solver" in content else None,
        )

    def to_json(self) -> dict[str, Any]:
        """The stored form, which leaves out the fields that are None."""
        content = asdict(self) | {"model": self.model.to_json()}
        return {key: value for key, value in content.items() if value is not None}


@dataclass(frozen=True)
class CellPlan(Plan):
    """Whether a run trains at one seed. It is a file of its own, so other seeds can change."""

    trains: bool


@dataclass(frozen=True)
class PredictPlan(StagePlan):
    seeds: list[int]
    left_out: list[int]  # the study's other seeds, at which this run does not train
    sets: list[str]  # the file stems of the sets to predict
    parts: dict[str, dict[str, Any]]  # values for each part's `PredictSettings`
    shifted_features: bool = False  # whether a calibrator needs the features of the shifted sets
