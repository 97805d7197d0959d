"""The plan of one run: all that decides its model, apart from the seed and the data.

`plan` writes it as JSON, `train` reads it, and the model's record keeps a copy. This file imports
no large library, because planning, analysis and export read plans too.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self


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
class TrainingPlan:
    run: str  # the run's name, such as per=0.1
    model: ModelSpec
    parts: list[PartSpec]
    recipe: dict[str, Any]  # values for `config.recipe.Recipe`
    # The digest of each file of starting weights. DVC does not track these files.
    outside: dict[str, str | None] = field(default_factory=dict)
    # What identifies the code that trains the model.
    code: dict[str, str] = field(default_factory=dict)
    # A digest of the code that computes the training set's means. Runs that agree share them.
    averaging: str | None = None
    # A digest of the code that computes a frozen backbone's features. Runs that agree share them.
    embedding: str | None = None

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
        )

    def to_json(self) -> dict[str, Any]:
        """The stored form, which leaves out the fields that are None."""
        content = asdict(self) | {"model": self.model.to_json()}
        return {key: value for key, value in content.items() if value is not None}
