"""Judges each of an export's promises on the labelled rows of a log."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.

from calibrant.export.description import Description
from calibrant.export.monitoring.labelling import Bias, Labelling
from calibrant.export.monitoring.rows import NO_LABEL, Moment, Rows
from calibrant.export.monitoring.watch import Watch, trials_to_notice
from calibrant.posthoc.decisions import UNFAMILIAR, BoundedErrors, Flags, Outputs, Promise
from calibrant.posthoc.decisions.conformal import Sets
from calibrant.posthoc.decisions.guarantee import Guarantee
from calibrant.posthoc.decisions.precision import Precision
from calibrant.posthoc.decisions.unfamiliar import Unfamiliar

State = Literal["broken", "not shown to be broken", "too few labels"]


@dataclass(frozen=True)
class PromiseState:
    """`errors` of the `cases` went wrong, and the promise allows the share `allowed`.

    A broken one was `noticed` at one row, and has had the error rate `rate` `since` another. With
    too few labels, `cases_needed` in all would show a doubled error rate. `objection` says why the
    labels cannot judge it, however many there are.
    """

    promise: str
    kind: str
    state: State
    counted: str  # what the cases are, such as "answers"
    cases: int
    errors: int
    allowed: float
    rate: float | None
    since: Moment | None = None
    noticed: Moment | None = None
    cases_needed: int | None = None
    objection: str | None = None

    @property
    def broken(self) -> bool:
        return self.state == "broken"


def watchable(made: Description) -> list[Promise]:
    """The export's promises. One on average can be judged only with its samples' number."""
    kinds = (BoundedErrors, Sets, Unfamiliar) if made.usual else (BoundedErrors,)
    found = [each for each in made.rule.promises if isinstance(each, kinds)]
    return sorted(found, key=lambda each: not isinstance(each, Guarantee))


def cases_of(promise: Promise, rows: Rows) -> tuple[Flags, Flags]:
    """Marks the labelled rows that count for a promise, and those that count against it.

    An answer to an input of an unknown class is a wrong answer.
    """
    if isinstance(promise, BoundedErrors):
        unused = np.empty(len(rows))
        outputs = Outputs(rows.predicted, unused, unused, unused, labels=rows.labels)
        counted = promise.concerns(outputs, rows.answered) & (rows.labels != NO_LABEL)
        return counted, counted & rows.answered & ~outputs.correct
    if isinstance(promise, Unfamiliar):
        return rows.is_labelled, rows.is_labelled & rows.has_status(UNFAMILIAR)
    if rows.is_in_set is None:
        return np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    return rows.is_labelled, rows.is_labelled & ~rows.is_in_set


def limit_of(promise: Promise, made: Description, level: float) -> tuple[float, float]:
    """The error rate to test against, and the part of the `level` that is left for the test.

    A promise on average allows one model a somewhat higher rate, by the luck of its certifying
    samples. That rate has a beta distribution (Vovk, 2012), and half of the level bounds it.
    """
    if isinstance(promise, BoundedErrors):
        return promise.allowed_errors, level
    assert made.usual is not None
    samples = made.usual.samples
    rank = max(1.0, promise.allowed_errors * (samples + 1))
    return float(scipy.special.betaincinv(rank, samples + 1 - rank, 1 - level / 2)), level / 2


class PromiseWatch:
    def __init__(self, promise: Promise, made: Description, level: float) -> None:
        self.promise = promise
        self._classes: Sequence[str] = made.classes
        self._limit, self._level = limit_of(promise, made, level)
        self.watch = Watch([self._limit], self._level)
        self._passed_over: str | None = None  # why the latest stretch that did not count did not
        self._is_broken = False

    def add(self, rows: Rows, own: Bias, so_far: Bias) -> tuple[Flags, Flags]:
        """Returns the flags of `cases_of`. `own` is the bias of these rows' labels."""
        if objection := self._objection_to(own):
            self._passed_over = objection
            return np.zeros(len(rows), bool), np.zeros(len(rows), bool)
        counted, is_error = cases_of(self.promise, rows)
        places = np.repeat(rows.places[counted, None], 2, axis=1)
        self.watch.add(is_error[counted, None], np.ones(len(places), int), places)
        # Biased labels that come later do not take back an alarm.
        self._is_broken |= bool(self.watch.alarms) and not self._objection_to(so_far)
        return counted, is_error

    def state(self, labelling: Labelling) -> PromiseState:
        watch, promise = self.watch, self.promise
        doubled = min(2 * self._limit, (1 + self._limit) / 2)
        needed = trials_to_notice(self._limit, doubled, self._level)
        alarm = watch.alarms[0] if self._is_broken else None
        objection = None if alarm else self._objection(labelling, watch.trials >= needed)
        state: State = "not shown to be broken"
        if alarm:
            state = "broken"
        elif objection or watch.trials < needed:
            state = "too few labels"
        return PromiseState(
            promise=promise.sentence(self._classes),
            kind=promise.kind,
            state=state,
            counted=promise.cases(self._classes),
            cases=watch.trials,
            errors=int(watch.events[0]),
            allowed=promise.allowed_errors,
            rate=watch.share_since(0) if watch.trials and not objection else None,
            since=alarm.since if alarm else None,
            noticed=alarm.at if alarm else None,
            cases_needed=needed if state == "too few labels" else None,
            objection=objection,
        )

    def notes(self) -> list[str]:
        if not self._passed_over:
            return []
        return [f"{self._passed_over} Such stretches of the log were passed over."]

    def _objection(self, labelling: Labelling, has_enough: bool) -> str | None:
        is_of_answers = isinstance(self.promise, Guarantee | Precision)
        if is_of_answers and labelling.labels and not labelling.labelled_answers:
            return (
                "Only inputs that got no answer have labels, and they say nothing of the answers."
            )
        if self._passed_over and not has_enough:
            return self._passed_over
        if isinstance(self.promise, Sets) and labelling.labels and not self.watch.trials:
            return "The log has no column `set`."
        return self._objection_to(labelling.bias)

    def _objection_to(self, bias: Bias) -> str | None:
        """Labels must be a random share of the inputs among which the promise counts."""
        if bias.by_status and not isinstance(self.promise, Guarantee | Precision):
            return "Inputs of one status are labelled more often than others, which biases a count."
        if bias.by_class and not isinstance(self.promise, Precision):
            return "Answers of one class are labelled more often than others, which biases a count."
        return None
