"""The plans of the stages `calibrate`, `select` and `evaluate`, and the list of rows they share.

docs/params.md explains the keys that come from the sections `select` and `evaluate`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from calibrant.analysis.results import PaperFigures, Setting
from calibrant.io.storage.plan_file import Plan, StagePlan


@dataclass(frozen=True)
class PlannedRun:
    name: str
    coefficient: float | None


@dataclass(frozen=True)
class PlannedRow:
    """A row of the results. `runs` compete for it, and are in order of rising coefficient."""

    name: str
    method: str
    baseline: str
    overrides: dict[str, Setting]
    runs: list[PlannedRun]

    @property
    def run_names(self) -> list[str]:
        return [run.name for run in self.runs]


@dataclass(frozen=True)
class RunsPlan(Plan):
    """Which predictions the study has."""

    rows: list[PlannedRow]
    baseline: str
    seeds: list[int]
    seeds_by_run: dict[str, list[int]]  # for the runs that leave some seed out
    ood: list[str]
    imports: dict[str, int]  # each imported row's number of models
    fitted_once: list[str] = field(default_factory=list)  # the runs that have no randomness

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        rows = []
        for row in content["rows"]:
            runs = [PlannedRun(**run) for run in row["runs"]]
            rows.append(PlannedRow(**row | {"runs": runs}))
        return cls.from_json_and(content, rows=rows)


@dataclass(frozen=True)
class CalibratePlan(StagePlan):
    calibrators: list[str]
    ensembles: list[str]
    detectors: list[str]


@dataclass(frozen=True)
class SelectPlan(StagePlan):
    metric: str
    ece_bins: int | None  # None unless the metric is ECE, so that other bins select nothing again


@dataclass(frozen=True)
class EvaluatePlan(StagePlan):
    data: str  # the data set's name
    ece_bins: int
    ensembles: list[str]
    detectors: list[str]
    temperature: str  # the data that it is fitted on: "validation" or "test_halves"
    sets: float | None  # the coverage of prediction sets
    margin: float | None
    level: float
    shift: dict[str, list[int]]  # each shift's severities
    display_names: dict[str, str]
    published: PaperFigures | None
    notes: list[str]  # warnings about params.yaml
    metric: str | None = None  # the verdict's, if it is not the one that selects
    percentages: bool = False
    has_constant: bool = False  # whether the constant prediction is a yardstick

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        published = PaperFigures(**content["published"]) if content["published"] else None
        return cls.from_json_and(content, published=published)
