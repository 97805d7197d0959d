"""The plan of the stages `figures` and `report`."""

from dataclasses import dataclass

from calibrant.io.storage.plan_file import StagePlan


@dataclass(frozen=True)
class DrawingPlan(StagePlan):
    formats: list[str]
    dpi: int
    looks: dict[str, list[str]]  # each method's colour and marker
