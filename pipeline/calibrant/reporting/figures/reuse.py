"""Drawing is slow, so a figure whose data and code are as they were is copied instead."""

import json
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import matplotlib

from calibrant.analysis.results import Evaluation, Identity, Row
from calibrant.runtime.digests import text_digest
from calibrant.storage.pruning import prune
from calibrant.storage.whole import copy, whole

MEASURED = {each.name for each in fields(Row)} - {each.name for each in fields(Identity)}


def narrowed(evaluation: Evaluation, reads: Collection[str]) -> Evaluation:
    """With only the named fields and means, so that a figure can depend on no others."""
    rows = []
    for row in evaluation.rows:
        hidden: dict[str, Any] = dict.fromkeys(MEASURED - {*reads})
        hidden["mean"] = {name: row.mean[name] for name in reads if name in row.mean}
        rows.append(replace(row, validation={}, **hidden))
    verdict = evaluation.verdict if "verdict" in reads else None
    primary = [each for each in evaluation.comparisons if verdict and each.family == "primary"]
    return replace(
        evaluation,
        rows=rows,
        verdict=verdict,
        comparisons=primary,
        shifts={},
        shift_comparisons=[],
        detector_comparisons=[],
        ece_bins=0,
        set_coverage=None,
        selection=None,
        likeness=None,
        notes=[],
    )


@dataclass(frozen=True)
class EarlierFigures:
    """`plan` has all else that decides a figure's bytes."""

    folder: Path
    plan: dict[str, Any]

    def place(self, name: str, data: object) -> Path:
        """Where that figure's files are, if it has been drawn. Its other versions are dropped."""
        content = [self.plan, matplotlib.__version__, data]
        key = text_digest(json.dumps(content, default=vars, sort_keys=True).encode())
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        prune(self.folder / name, keep=[self.folder / name / key])
        return self.folder / name / key


def keep(files: list[Path], place: Path) -> None:
    with whole(place) as partial:
        for file in files:
            copy(file, partial / file.name)
