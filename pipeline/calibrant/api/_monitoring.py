"""Judging a log of an export's answers."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from calibrant.export.monitoring.judging import Monitored

AnyPath = str | os.PathLike[str]


def monitor(
    folder: AnyPath,
    logs: AnyPath | Iterable[AnyPath],
    *,
    label_column: str | None = None,
    time_column: str | None = None,
    risk: float | None = None,
) -> "Monitored":
    """What `calibrant monitor` finds. The result has the keys of its JSON as attributes."""
    from calibrant.export.monitoring.columns import Declared
    from calibrant.export.monitoring.judging import monitor_log

    paths = [Path(logs)] if isinstance(logs, str | os.PathLike) else [*map(Path, logs)]
    return monitor_log(Path(folder), paths, Declared(label_column, time_column), risk)[0]
