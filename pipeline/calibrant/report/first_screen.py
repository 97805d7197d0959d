"""The few plain lines that open the report and end a run: what to use, and how good and sure it is.

They say no more than `Verdict.standings` and `Verdict.lead` do. Tests, terms of statistics and the
other models come later, in `findings.py` and the tables.
"""

import shlex
from dataclasses import dataclass

from calibrant.analysis.looks import LOOKS
from calibrant.analysis.results import (
    Comparison,
    Evaluation,
    Row,
    Verdict,
    metric_against_constant,
)
from calibrant.metrics.catalogue import LOWER, gain, kind_of
from calibrant.report.findings import listed
from calibrant.report.notation import Notation, one_line

AIM = 95  # the accuracy, in percent, at which the share that could be answered is given
MOST_RECALLS = 3  # With more classes, only the weakest is named.
MOST_RIVALS = 3
EXPLAINED = {
    "nll": "log loss, which punishes confident mistakes",
    "brier": "the squared error of the probabilities",
    "ece": "the gap between confidence and accuracy",
    "aurc": "the error rate among the surest answers",
    "auroc": "how well its doubt picks out {}",
    "fpr95": "the share of {} that pass for ordinary",
}


@dataclass(frozen=True)
class FirstScreen:
    """`facts` are sentences by their headings. In `step`, commands stand between backticks."""

    headline: str
    facts: dict[str, str]
    step: str | None = None


def first_screen(evaluation: Evaluation) -> FirstScreen:
    verdict, shown = evaluation.verdict, Notation(evaluation)
    if not evaluation.rows:
        return FirstScreen("There is no verdict: every run diverged.", {})
    if not verdict:
        # An audit of one model, or a study whose metric is undefined.
        row = evaluation.rows[0]
        return FirstScreen(against_the_floor(row, shown), _scores(evaluation, row))
    if verdict.recommended is None:
        return _nothing_to_use(evaluation, verdict, shown)
    row = evaluation.row(verdict.recommended)
    facts = _scores(evaluation, row) | {"Its lead": _lead(evaluation, verdict, row, shown)}
    return FirstScreen(
        f"Use {_described(evaluation, row, shown)}.", facts, _step(evaluation, verdict)
    )


def against_the_floor(row: Row, shown: Notation) -> str:
    """Says whether the row's ECE is above what a calibrated model would score by chance."""
    ece, low, high = map(row.value, ("ece", "noise_floor.low", "noise_floor.high"))
    finding = "is miscalibrated" if ece > high else "is not shown to be miscalibrated"
    return (
        f"{shown.row(row.name)} {finding}: its ECE is {ece:.3f}, where a calibrated model would "
        f"score {low:.3f} to {high:.3f} on this many samples."
    )


def _described(evaluation: Evaluation, row: Row, shown: Notation) -> str:
    details = []
    if row.is_ensemble:
        details.append(f"{len(row.seeds)} models of {shown.plain(row.baseline)} together")
    elif row.coefficient is not None:
        details.append(f"with a coefficient of {row.coefficient:g}")
    if row.calibrator:
        details.append(f"after {evaluation.calibrators[row.calibrator]}")
    return ", ".join([shown.row(row.name), *details])


def _scores(evaluation: Evaluation, row: Row) -> dict[str, str]:
    low, high = row.intervals["accuracy"]
    accuracy = (
        f"{row.value('accuracy'):.1%} of the {row.test_samples:,} test samples (likely {low:.1%} "
        f"to {high:.1%})."
    )
    if evaluation.constant:
        accuracy += f" Always guessing one class gets {evaluation.constant.value('accuracy'):.1%}."
    found = {"Accuracy": accuracy}
    if evaluation.has_classes:
        found["Recall"] = _recall(row, evaluation.class_names)
    return found | {"Confidence": _confidence(row), f"At {AIM}% right": _answered(row)}


def _recall(row: Row, class_names: list[str]) -> str:
    shares = zip(row.by_class.recall, map(one_line, class_names), strict=True)
    known = sorted((share, name) for share, name in shares if share is not None)
    if len(known) <= MOST_RECALLS:
        return f"It finds {listed([f'{share:.0%} of {name!r}' for share, name in known])}."
    share, name = known[0]
    return f"It finds at least {share:.0%} of each class. The weakest is {name!r}."


def _confidence(row: Row) -> str:
    ece, by_chance = row.value("ece"), row.value("noise_floor.high")
    text = (
        f"Its confidence differs from its accuracy by {100 * ece:.1f} percentage points on average"
    )
    return f"{text}, which chance alone could explain." if ece <= by_chance else f"{text}."


def _answered(row: Row) -> str:
    share = row.value(f"answered_at.{AIM}")
    if share == 1:
        return "It could answer every sample."
    if share < 0.005:
        return "It could answer next to nothing: even its surest answers are wrong too often."
    return (
        f"It could answer the surest {min(share, 0.99):.0%} of the samples, and pass on the rest."
    )


def _lead(evaluation: Evaluation, verdict: Verdict, row: Row, shown: Notation) -> str:
    subject = "that set's samples" if verdict.metric.startswith("ood.") else "its mistakes"
    explained = EXPLAINED.get(verdict.metric.rpartition(".")[2], "").format(subject)
    metric = shown.words(verdict.metric) + (f" ({explained})" if explained else "")
    score = f"Its {metric} is {shown.in_words(verdict.metric, row.value(verdict.metric))}"
    if verdict.lead is None:
        return f"{verdict.reason.capitalize()}. {score}."
    rivals = [
        name for name, standing in verdict.standings().items() if standing == "too close to call"
    ]
    rivals.sort(key=lambda name: -gain(verdict.metric, evaluation.row(name).value(verdict.metric)))
    opening = "Real."
    if verdict.no_better_than_constant:
        opening = "Real, among the models that are shown to beat a constant prediction."
    if rivals:
        opening = f"Too close to call against {listed([*map(shown.row, rivals)], MOST_RIVALS)}."
    sentences = [opening, f"{score}: {_range(verdict.lead, shown)}."]
    for each in evaluation.comparisons:
        is_own = each.family == "primary" and each.row == row.name
        if is_own and each.verdict == "better" and each.against != verdict.lead.against:
            sentences.append(f"It does beat its baseline: {_range(each, shown)}.")
    rival = evaluation.row(verdict.lead.against)
    seeds = min((len(each.seeds) for each in (row, rival) if each.seeds), default=None)
    if seeds in (1, 2):
        sentences.append(f"With {'one seed' if seeds == 1 else 'two seeds'}, that is provisional.")
    return " ".join(sentences)


def _range(comparison: Comparison, shown: Notation) -> str:
    """As in "from 0.010 worse to 0.023 better than" the other row."""
    metric, other = comparison.metric, shown.row(comparison.against)
    low, high = sorted(gain(metric, end) for end in (comparison.low, comparison.high))
    less, more = (shown.in_words(metric, abs(end), is_difference=True) for end in (low, high))
    if comparison.verdict == "cannot tell":
        return f"from {less} worse to {more} better than {other}"
    if comparison.verdict == "worse":
        return f"{more} to {less} worse than {other}"
    return f"{less} to {more} better than {other}"


def _step(evaluation: Evaluation, verdict: Verdict) -> str | None:
    """The one thing to do next. Own data is there to be used, and public data to compare on."""
    if not evaluation.selection:
        if evaluation.calibrators and not evaluation.rows[0].validation:
            return "This verdict is on the plain models. Give `--validation`, and all compete."
        return None
    is_within_reach = any(
        each.seeds_needed and each.seeds_needed <= LOOKS[-1] for each in verdict.open
    )
    if is_within_reach and evaluation.seeds and not evaluation.constant:
        return "Run `calibrant run --until-decided`, which adds seeds where they can settle this."
    name = str(verdict.recommended).removesuffix("_test")
    row = "best" if name == evaluation.exported_as_best else shlex.quote(name)
    return f"Export it with `calibrant export {row} DIR`. `--guarantee` asks for a promise."


def _nothing_to_use(evaluation: Evaluation, verdict: Verdict, shown: Notation) -> FirstScreen:
    assert evaluation.constant is not None
    metric = metric_against_constant(verdict.metric)
    rows = map(evaluation.row, verdict.no_better_than_constant)
    nearest = max(rows, key=lambda row: gain(metric, row.value(metric)))
    ours, theirs = (
        shown.in_words(metric, each.value(metric)) for each in (nearest, evaluation.constant)
    )
    better = "lower" if kind_of(metric).better == LOWER else "higher"
    comparison = (
        f"{shown.row(nearest.name)}, whose {shown.words(metric)} is {ours}. Giving every sample "
        f"the same prediction scores {theirs}, and {better} is better."
    )
    return FirstScreen(
        f"Use none of these models: {verdict.reason}.",
        {"The nearest": comparison} | _scores(evaluation, nearest),
        "Check the labels, and look for inputs that say more about them, or for more samples.",
    )
