"""Reads a log once, and gathers what it says of an export."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.export.description import Description
from calibrant.export.folder import read_description
from calibrant.export.monitoring.columns import Declared
from calibrant.export.monitoring.course import Course
from calibrant.export.monitoring.drift import DriftWatch, Share
from calibrant.export.monitoring.frequencies import Frequencies, LatestScores
from calibrant.export.monitoring.labelling import Labelling
from calibrant.export.monitoring.log import Log
from calibrant.export.monitoring.promises import PromiseState, PromiseWatch, watchable
from calibrant.export.monitoring.rows import Rows
from calibrant.posthoc.decisions import DEFAULT_RISK, STATUSES, check_share

MOST_CLASSES_DRAWN = 6


@dataclass(frozen=True)
class Monitored:
    """`broken` and `drifted` are each falsely true with a chance of at most `risk`, ever.

    `shares` has the share of each status and predicted class. `rows` counts the readable inputs.
    """

    broken: bool
    drifted: bool
    risk: float
    rows: int
    labels: int
    promises: list[PromiseState]
    shares: list[Share]
    frequencies: Frequencies | None
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        content = asdict(self)
        for entry, promise in zip(content["promises"], self.promises, strict=True):
            entry["broken"] = promise.broken
        return content


@dataclass
class Watching:
    """Takes a log's rows in turn.

    The columns of its `course` count each status, each of the `drawn_classes`, and then the cases
    and the errors of each promise.
    """

    made: Description
    risk: float
    has_statuses: bool = True
    promises: list[PromiseWatch] = field(init=False)

    def __post_init__(self) -> None:
        made, watched = self.made, watchable(self.made)
        self.promises = [PromiseWatch(each, made, self.risk / len(watched)) for each in watched]
        self.labelling = Labelling(len(made.classes))
        self.drift = DriftWatch(made, self.risk, self.has_statuses) if made.usual else None
        commonest = np.argsort(made.usual.predicted)[::-1] if made.usual else np.empty(0, int)
        self.drawn_classes = np.sort(commonest[:MOST_CLASSES_DRAWN])
        self.course = Course(len(STATUSES) + len(self.drawn_classes) + 2 * len(watched))

    def add(self, rows: Rows) -> None:
        biases = self.labelling.add(rows), self.labelling.bias
        if self.drift:
            self.drift.add(rows)
        flags = [rows.has_status(each) for each in STATUSES]
        flags += [rows.predicted == each for each in self.drawn_classes]
        for each in self.promises:
            flags += each.add(rows, *biases)
        self.course.add(rows, np.column_stack(flags))

    def finish(
        self, frequencies: Frequencies | None = None, notes: Sequence[str] = ()
    ) -> Monitored:
        states = [each.state(self.labelling) for each in self.promises]
        passed_over = [note for each in self.promises for note in each.notes()]
        shares = self.drift.finish() if self.drift else []
        return Monitored(
            broken=any(each.broken for each in states),
            drifted=any(each.drifted for each in shares),
            risk=self.risk,
            rows=self.course.rows,
            labels=self.labelling.labels,
            promises=states,
            shares=shares,
            frequencies=frequencies,
            notes=list(dict.fromkeys([*notes, *passed_over, *_notes(self.made)])),
        )


def monitor_log(
    folder: Path, paths: Sequence[Path], declared: Declared, risk: float | None = None
) -> tuple[Monitored, Watching]:
    """By default the `risk` is the one that the export was certified at."""
    made = read_description(folder)
    if risk is not None:
        check_share("risk", risk)
    risk = risk or made.promises.risk or DEFAULT_RISK
    log = Log(paths, made, declared)
    watching, latest = Watching(made, risk, log.has_statuses), LatestScores(made)
    for piece in log.pieces():
        watching.add(piece.rows)
        latest.add(piece)
    return watching.finish(latest.frequencies(), log.notes()), watching


def _notes(made: Description) -> list[str]:
    if made.usual:
        return []
    return [
        "This export does not record its usual shares, so drift is not watched, and nor are "
        "promises that hold on average. A renewed export records them."
    ]
