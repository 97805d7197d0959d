"""Certifying: from the promises that were asked for to a rule that keeps them all, or a refusal.

`export`, `audit` and the Python API all come through `certify`, so they apply the same checks.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from calibrant.errors import CalibrantError
from calibrant.posthoc.decisions._asked import Pick, Promises
from calibrant.posthoc.decisions._held_out import HeldOut
from calibrant.posthoc.decisions._objections import (
    require_no_drift,
    require_no_sacrifice,
    require_skill,
)
from calibrant.posthoc.decisions._promise import BoundedErrors, Flags, Outputs, Promise, percent
from calibrant.posthoc.decisions._rule import Answered, ClassCounts, Rule
from calibrant.posthoc.decisions.abstention import Estimate


@dataclass(frozen=True)
class Certificate:
    """The evidence for a rule: the samples that it was certified `on`, and how it fared on them.

    `candidates` counts the models that the risk is shared among, and `left_out` says in words
    which samples could not certify.
    """

    on: str
    by_group: bool
    candidates: int
    left_out: str
    figures: Answered
    is_test: bool
    by_class: list[ClassCounts]


def certify(
    asked: Promises,
    held_out: HeldOut,
    classes: Sequence[str],
    validation: Outputs | None = None,
    pick: Pick | None = None,
    estimate: Estimate | None = None,
) -> tuple[Rule, Certificate]:
    """Fit the promises to the held-out samples, or raise an error that says what they support.

    The checks of `_objections.py` also look at `validation`, and the `estimate` is fitted to it.
    """
    pick = pick or Pick()
    promises = asked.listed(classes, pick.share)
    selections, left_out = held_out.selections()
    views = [held_out.outputs.take(rows) for rows in selections]
    explanation = held_out.explained(left_out)
    labelled = [held_out.unmarked]
    if validation is not None:
        labelled.append(validation)
    if held_out.has_classes:
        require_skill(labelled, classes)
    try:
        rule = fit_together(promises, views, classes)
    except CalibrantError as error:
        parts = [str(error), _shared_risk(asked, promises, pick.candidates), explanation]
        raise CalibrantError(" ".join(filter(None, [*parts, *held_out.ways_out]))) from error
    if estimate and validation is not None:
        rule = rule.aiming_at(estimate, validation)
    require_no_sacrifice(rule, views[0], classes)
    if held_out.times is not None:
        earlier = validation if held_out.follows_validation else None
        require_no_drift(rule, views[0], held_out.times[selections[0]], earlier)
    return rule, Certificate(
        on=held_out.source,
        by_group=held_out.marks.groups is not None,
        candidates=pick.candidates,
        left_out=explanation,
        figures=rule.measure(views[0]),
        is_test=held_out.is_test,
        by_class=rule.count_by_class(views[0], len(classes)),
    )


def fit_together(promises: list[Promise], views: list[Outputs], classes: Sequence[str]) -> Rule:
    """Return a rule under which every promise holds on each of the `views` of the samples.

    Each promise is fitted to the samples that those before it still answer. A later one may then
    take away answers that an earlier one counted on, so any that no longer holds is fitted again.
    Thresholds only ever tighten, so this ends.
    """
    answered = [Rule().answers(view) for view in views]
    fits = list(promises)
    waiting = list(range(len(fits)))
    while waiting:
        for at in waiting:
            fits[at] = _fitted(fits[at], views, answered, classes)
            answered = [
                so_far & fits[at].allows(view) for view, so_far in zip(views, answered, strict=True)
            ]
        waiting = [at for at, each in enumerate(fits) if not _holds(each, views, answered)]
    return Rule(tuple(fits))


def _fitted(
    promise: Promise, views: list[Outputs], answered: list[Flags], classes: Sequence[str]
) -> Promise:
    try:
        fits = [promise.fitted(view, own) for view, own in zip(views, answered, strict=True)]
    except CalibrantError as error:
        raise CalibrantError(f"{promise.option(classes)}: {error}") from error
    return promise.strictest(fits if promise.threshold is None else [promise, *fits])


def _holds(promise: Promise, views: list[Outputs], answered: list[Flags]) -> bool:
    """A promise on average does not depend on what the others answer."""
    return not isinstance(promise, BoundedErrors) or all(map(promise.holds, views, answered))


def _shared_risk(asked: Promises, promises: list[Promise], candidates: int) -> str:
    """A sentence for a refusal on how the risk was divided, or an empty text if it was not."""
    count = sum(isinstance(each, BoundedErrors) for each in promises)
    among = []
    if count > 1:
        among.append(f"{count} promises")
    if count and candidates > 1:
        among.append(
            f"the {candidates} rows that could have been picked by their test results. "
            "`calibrant export best` picks on validation data, and needs fewer samples"
        )
    if not among or asked.risk is None:
        return ""
    return f"The risk of {percent(asked.risk)} is shared among {', and among '.join(among)}."
