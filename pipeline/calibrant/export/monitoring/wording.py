"""What a monitor found, in sentences for the terminal and the page.

They may hold the user's text, so whoever shows them must escape it.
"""

from calibrant.export.monitoring.drift import Share
from calibrant.export.monitoring.frequencies import Frequencies
from calibrant.export.monitoring.judging import Monitored
from calibrant.export.monitoring.promises import PromiseState
from calibrant.posthoc.decisions import percent

MOST_LINES = 6
STATUS_WORDS = {"answer": "Answered", "unsure": "Unsure", "unfamiliar": "Unfamiliar"}


def headline(found: Monitored) -> str:
    broken = sum(each.broken for each in found.promises)
    if broken:
        return "A promise is broken." if broken == 1 else f"{broken} promises are broken."
    said = "No promise is shown to be broken"
    if not found.promises:
        said = "This export makes no promise"
    elif all(each.state == "too few labels" for each in found.promises):
        said = "The labels cannot yet say whether the promises hold"
    if found.drifted:
        return f"{said}, but the inputs have drifted."
    return f"{said}, and no drift is shown." if found.shares else f"{said}."


def sections(found: Monitored) -> dict[str, list[str]]:
    """Sentences under their headings."""
    order = sorted(found.promises, key=lambda each: not each.broken)
    promises = [f"{each.promise} {promise_finding(each)}" for each in order]
    drifted = sorted(
        (each for each in found.shares if each.drifted),
        key=lambda each: (each.status is None, -abs(each.now - each.usual)),
    )
    by_heading = {
        "Promises": _at_most(promises),
        "Drift": _at_most([*map(_drift_finding, drifted)]),
        "The classes' frequencies": _frequencies(found.frequencies) if found.frequencies else [],
        "Next": _next(found),
    }
    return {heading: lines for heading, lines in by_heading.items() if lines}


def extent(found: Monitored) -> str:
    return f"The log has {found.rows:,} inputs, and {found.labels:,} of them have a label."


def promise_finding(state: PromiseState) -> str:
    if state.broken:
        has_recovered = (state.rate or 0) <= state.allowed
        return (
            f"Broken since about {state.since}, and shown to be so at {state.noticed}. Since it "
            f"broke, {state.rate:.1%} of the labelled {state.counted} went wrong."
        ) + " So the errors have fallen again." * has_recovered
    if state.objection:
        return f"It cannot be judged. {state.objection} Label a random share of all inputs."
    counted = f"{state.errors:,} of {state.cases:,} labelled {state.counted} went wrong"
    if state.cases_needed:
        return (
            f"Too few labels: {counted}. About {state.cases_needed:,} would show if the errors had "
            "doubled."
        )
    allowed = percent(state.allowed)
    return f"Not shown to be broken: {counted}, which is {state.rate:.1%} against {allowed}."


def _drift_finding(share: Share) -> str:
    name = STATUS_WORDS[share.status] if share.status else f"Predicted as {share.predicted!r}"
    return (
        f"{name}: {share.now:.1%} of the inputs since about {share.since}, against the usual "
        f"{share.usual:.1%}. It was shown at {share.noticed}."
    )


def _frequencies(found: Frequencies) -> list[str]:
    moved = sorted(found.usual, key=lambda name: -abs(found.estimated[name] - found.usual[name]))
    shares = [
        f"{name!r} {found.estimated[name]:.1%} (usually {found.usual[name]:.1%})"
        for name in moved[:MOST_LINES]
    ]
    which = "" if len(moved) <= MOST_LINES else "those that moved most are "
    lines = [
        f"Estimated without labels on the latest {found.rows:,} inputs: {which}"
        f"{', '.join(shares)}.",
        "That is a sign, and no promise. It assumes that each class looks as it did.",
    ]
    if found.is_rough:
        lines.append("It is better from a log that `predict --probabilities` wrote.")
    return lines


def _next(found: Monitored) -> list[str]:
    if found.broken:
        return ["Renew it on recent labelled data: `calibrant export MODEL DIR --certify-on PATH`."]
    if found.drifted and any(each.state == "too few labels" for each in found.promises):
        return [
            "Label a random share of the recent inputs, to see whether the promises still hold."
        ]
    return []


def _at_most(lines: list[str]) -> list[str]:
    if len(lines) <= MOST_LINES + 1:
        return lines
    return [*lines[:MOST_LINES], f"{len(lines) - MOST_LINES:,} more are in the output of --json."]
