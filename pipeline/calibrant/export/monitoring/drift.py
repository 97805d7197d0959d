"""Watches, without labels, whether the share of a status or a predicted class has moved.

The usual shares come from a sample too. So each gets a Clopper-Pearson interval, and the log must
leave that. Half of the risk goes to the intervals, and half to the tests.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.
from numpy.typing import NDArray

from calibrant.export.description import Description
from calibrant.export.monitoring.rows import Moment, Rows
from calibrant.export.monitoring.watch import Watch
from calibrant.io.storage.top_labels import OUTCOMES
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.decisions import ANSWER, STATUSES, UNFAMILIAR, UNSURE, Flags

ROWS_A_STEP = 50


@dataclass(frozen=True)
class Share:
    """The share of inputs with one `status`, or of one `predicted` class.

    If it has `drifted`, `now` is the share `since` then, and otherwise that of the whole log.
    """

    status: str | None
    predicted: str | None
    usual: float
    now: float
    drifted: bool
    since: Moment | None
    noticed: Moment | None


class DriftWatch:
    def __init__(self, made: Description, risk: float, has_statuses: bool) -> None:
        assert made.usual is not None
        statuses = dict(made.usual.statuses)
        if not has_statuses:
            # `abstain` does not say why, and is read as unsure.
            statuses = {ANSWER: statuses[ANSWER], UNSURE: 1 - statuses[ANSWER]}
        elif not (statuses[UNFAMILIAR] or made.detector or made.limits):
            del statuses[UNFAMILIAR]
        self._statuses = list(statuses)
        self._classes = [] if tuple(made.classes) == OUTCOMES else made.classes
        self._usual = np.array([*statuses.values(), *made.usual.predicted[: len(self._classes)]])
        level = risk / (4 * len(self._usual))
        # A fall of a share is a rise of its complement.
        both = np.concatenate([self._usual, 1 - self._usual])
        self._watch = Watch(_upper_bounds(both, made.usual.samples, level), level, ROWS_A_STEP)
        self._waiting: list[tuple[NDArray[np.intp], NDArray[Any]]] = []

    def add(self, rows: Rows) -> None:
        """Steps are counted from the log's first row, however the log is cut into files."""
        self._waiting.append((np.column_stack([rows.statuses, rows.predicted]), rows.places))
        kinds, places = map(np.concatenate, zip(*self._waiting, strict=True))
        whole = len(kinds) - len(kinds) % ROWS_A_STEP
        self._add_steps(kinds[:whole], places[:whole])
        self._waiting = [(kinds[whole:], places[whole:])]

    def finish(self) -> list[Share]:
        for kinds, places in self._waiting:
            self._add_steps(kinds, places)
        watch, count, found = self._watch, len(self._usual), []
        names: list[tuple[str | None, str | None]] = [(each, None) for each in self._statuses]
        names += [(None, each) for each in self._classes]
        for at, name in enumerate(names if watch.trials else ()):
            alarms = [each for each in (at, at + count) if each in watch.alarms]
            side = max(alarms, key=lambda each: watch.alarms[each].position, default=at)
            now = watch.share_since(side) if side == at else 1 - watch.share_since(side)
            alarm = watch.alarms.get(side)
            moments = (alarm.since, alarm.at) if alarm else (None, None)
            found.append(Share(*name, float(self._usual[at]), now, bool(alarm), *moments))
        return found

    def _add_steps(self, kinds: NDArray[np.intp], places: NDArray[Any]) -> None:
        if not len(kinds):
            return
        steps = np.arange(len(kinds)) // ROWS_A_STEP
        sizes = np.bincount(steps)
        by_status = _counts(steps, kinds[:, 0], len(STATUSES))
        by_class = _counts(steps, kinds[:, 1], max(len(self._classes), len(OUTCOMES)) + 1)
        watched = [STATUSES.index(each) for each in self._statuses]
        counts = np.hstack([by_status[:, watched], by_class[:, : len(self._classes)]])
        ends = np.cumsum(sizes)
        edges = places[np.column_stack([ends - sizes, ends - 1])]
        self._watch.add(np.hstack([counts, sizes[:, None] - counts]), sizes, edges)


def _counts(steps: NDArray[np.int64], kinds: NDArray[np.intp], width: int) -> NDArray[np.intp]:
    return np.bincount(steps * width + kinds, minlength=(steps[-1] + 1) * width).reshape(-1, width)


def _upper_bounds(shares: Floats, samples: int, level: float) -> Floats:
    hits = shares * samples
    is_all: Flags = hits >= samples
    found = scipy.special.betaincinv(hits + 1, np.where(is_all, 1, samples - hits), 1 - level)
    return np.where(is_all, 1.0, found)
