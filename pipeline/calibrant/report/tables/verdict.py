"""Puts the verdict of `analysis/verdict.py` into sentences, for the terminal and the report."""

from collections import defaultdict
from collections.abc import Sequence

from calibrant.analysis.looks import LOOKS
from calibrant.analysis.results import (
    METRIC_NAMES,
    MOST_SEEDS_ADVISED,
    Comparison,
    Evaluation,
    OpenRow,
    Row,
    Verdict,
    gain,
    metric_against_constant,
)
from calibrant.report.tables.table import metric_title, small

MOST_NAMED = 6


def recommendation(evaluation: Evaluation) -> str:
    """The first sentence: which row to use. An audit of one model says instead if it is
    miscalibrated.
    """
    if verdict := evaluation.verdict:
        if verdict.recommended is None:
            return f"Use none of these models: {verdict.reason}."
        return f"Use {_with_coefficient(evaluation, verdict.recommended)}: {verdict.reason}."
    if not evaluation.rows:
        return "There is no verdict: every run diverged."
    return _against_the_floor(evaluation.rows[0])


def findings(evaluation: Evaluation) -> list[str]:
    """The sentences that a reader must see along with the recommendation."""
    verdict = evaluation.verdict
    if not verdict:
        return [*map(_against_the_floor, evaluation.rows[1:]), *calibrator_effects(evaluation)]
    metric = METRIC_NAMES.get(verdict.metric, verdict.metric)
    if verdict.recommended is None:
        return _against_the_constant(evaluation, verdict)
    lines = _against_its_baseline(evaluation, verdict, verdict.recommended)
    lines += _against_the_constant(evaluation, verdict)
    if verdict.best_single:
        members = len(evaluation.row(verdict.recommended).seeds)
        single = _with_coefficient(evaluation, verdict.best_single)
        lines.append(f"It pools {members} models. The best single model is {single}.")
        lines += _against_its_baseline(evaluation, verdict, verdict.best_single)
    others = [name for name in verdict.best if name != verdict.recommended]
    if others:
        lines.append(f"{_listed(others)} may also be the best.")
    beaten = [name for name in verdict.ruled_out if name != verdict.best_single]
    if beaten:
        lines.append(f"Ruled out, since another row has a better {metric}: {_listed(beaten)}.")
    if verdict.collapsed:
        lines.append(f"Left out for having collapsed: {_listed(verdict.collapsed)}.")
    return lines + _limits(evaluation, verdict)


def next_step(evaluation: Evaluation) -> str | None:
    """Says what would settle the open rows, and how to deploy a model."""
    verdict = evaluation.verdict
    if not verdict:
        return None
    if verdict.recommended is None:
        return (
            "Check the labels, and look for inputs that say more about them. A small gain would "
            "take more test samples to show."
        )
    contenders = list(verdict.best)
    if verdict.best_single:
        # A row that only an ensemble rules out may still be the best single model.
        contenders += verdict.ruled_out
    rows = [
        each for each in verdict.open if is_worthwhile(each, verdict) and each.row in contenders
    ]
    sentences = _to_settle(evaluation, verdict, rows)
    if not sentences and len(evaluation.seeds) != 1:
        sentences.append("No open row is worth more seeds.")
    if evaluation.selection:
        sentences.append(
            "To deploy the model that validation data prefers, with or without `--guarantee 0.95`, "
            "run `calibrant export best DIR`."
        )
    elif evaluation.calibrators and not evaluation.rows[0].validation:
        sentences.append("This verdict is on the plain rows. With `--validation`, all compete.")
    return " ".join(sentences)


def _to_settle(evaluation: Evaluation, verdict: Verdict, rows: list[OpenRow]) -> list[str]:
    """Says how many more seeds or test samples would decide these rows."""
    by_seeds_needed = defaultdict(list)
    test_set_factors = {}
    out_of_reach = []
    for each in rows:
        if each.seeds_needed:
            by_seeds_needed[each.seeds_needed].append(each.row)
        elif each.test_set_factor:
            test_set_factors[each.row] = each.test_set_factor
        else:
            out_of_reach.append(each.row)

    trains = bool(evaluation.seeds)
    counts = sorted(by_seeds_needed)[:3]
    sentences = [
        f"{count} seeds would settle {_listed(by_seeds_needed[count])}." for count in counts
    ]
    if counts and trains:
        command = "`calibrant run --until-decided` adds seeds where they matter."
        sentences.append(command if counts[0] <= LOOKS[-1] else "Add them to `seeds`.")
    if out_of_reach:
        sentences.append(
            f"Settling {_listed(out_of_reach)} would take {_beyond_advice(evaluation)}."
        )
    if test_set_factors:
        names, size = _listed(list(test_set_factors)), _times(min(test_set_factors.values()))
        sentences.append(f"Settling {names} would take at least {size} the test samples.")
    if (out_of_reach or test_set_factors) and trains and verdict.margin is None:
        sentences.append("Set `evaluate.margin` to close rows whose gain would not matter to you.")
    return sentences


def calibrator_effects(evaluation: Evaluation) -> list[str]:
    """Says on which metrics each calibrator is shown to make each baseline better or worse."""
    lines = []
    for row in evaluation.rows:
        against_plain = [
            each
            for each in evaluation.comparisons
            if each.row == row.name and each.against == row.plain_name
        ]
        if not against_plain or not row.calibrator:
            continue
        effects = []
        for finding in ("better", "worse"):
            metrics = [_metric_name(each) for each in against_plain if each.verdict == finding]
            if metrics:
                effects.append(f"{finding} on {_listed(metrics)}")
        title = evaluation.calibrators[row.calibrator]
        subject = f"{title[0].upper()}{title[1:]} of {row.plain_name}"
        lines.append(f"{subject}: {'; '.join(effects) or 'no effect is shown'}.")
    return lines


def is_worthwhile(row: OpenRow, verdict: Verdict) -> bool:
    """Whether the row may still gain more than the margin."""
    return row.findable_gain is None or row.largest_gain > (verdict.margin or 0)


def open_finding(row: OpenRow, verdict: Verdict) -> str:
    if row.findable_gain is None:
        return "no verdict from one seed"
    if is_worthwhile(row, verdict):
        return f"no gain larger than {small(row.largest_gain)}"
    return "no worthwhile gain" if row.largest_gain else "no gain"


def what_settles(row: OpenRow, evaluation: Evaluation) -> str | None:
    if not (evaluation.verdict and is_worthwhile(row, evaluation.verdict)):
        return None
    if row.test_set_factor:
        return f"at least {_times(row.test_set_factor)} the test samples"
    return f"{row.seeds_needed} seeds" if row.seeds_needed else _beyond_advice(evaluation)


def _against_its_baseline(evaluation: Evaluation, verdict: Verdict, name: str) -> list[str]:
    """Tells the row's primary result, and with it every metric on which the row is worse."""
    own = [each for each in evaluation.comparisons if each.row == name]
    by_family = {each.family: each for each in own}
    if "primary" not in by_family:
        return []
    primary = by_family["primary"]
    low, size, high = sorted(
        gain(primary.metric, x) for x in (primary.low, primary.difference, primary.high)
    )
    pair = f"{primary.against} on {_metric_name(primary)}"
    if primary.verdict == "better":
        text = f"beats {pair} by {small(size)} ({small(low)} to {small(high)})"
    elif primary.verdict == "worse":
        text = f"is worse than {pair}"
    else:
        (row,) = (each for each in verdict.open if each.row == name)
        lead = f"is ahead of {pair} by {small(size)}, which may be chance"
        text = lead if size > 0 else f"is not shown to beat {pair}"
        text += f" ({open_finding(row, verdict)})"
    losses = [
        _metric_name(each)
        for each in own
        if each.against == primary.against and each.verdict == "worse" and each is not primary
    ]
    but = f" It is worse on {_listed(losses)}." if losses else ""
    return [f"{name} {text}.{but}"]


def _against_the_constant(evaluation: Evaluation, verdict: Verdict) -> list[str]:
    """Sets the recommended row, or else the best one, beside the constant prediction."""
    if evaluation.constant is None:
        return []
    key, useless = metric_against_constant(verdict.metric), verdict.no_better_than_constant
    name = verdict.recommended or max(
        useless, key=lambda each: gain(key, evaluation.row(each).value(key))
    )
    figures = (
        f"The {METRIC_NAMES.get(key, key)} of {name} is {evaluation.row(name).value(key):.3f}, and "
        f"that of a constant prediction {evaluation.constant.value(key):.3f}."
    )
    if verdict.recommended and useless:
        return [figures, f"Not shown to beat the constant: {_listed(useless)}."]
    return [figures]


def _with_coefficient(evaluation: Evaluation, name: str) -> str:
    coefficient = evaluation.row(name).coefficient
    return name if coefficient is None else f"{name} with a coefficient of {coefficient:g}"


def _limits(evaluation: Evaluation, verdict: Verdict) -> list[str]:
    """Warns of the rows that have fewer than three seeds."""
    by_seeds = defaultdict(list)
    for name in (*verdict.best, *verdict.ruled_out):
        row = evaluation.row(name)
        by_seeds[-1 if row.is_fitted_once else len(row.seeds)].append(name)
    limits = {
        0: "is given as one model, so this holds for that model, and not for its method",
        1: "has one seed, which gives no verdict about a method",
        2: "has two seeds, so its verdict is provisional",
    }
    return [
        f"{_each_of(names, len(by_seeds) == 1)} {limits[count]}."
        for count, names in sorted(by_seeds.items())
        if count in limits
    ]


def _against_the_floor(row: Row) -> str:
    """Says whether the row's ECE is above what a calibrated model would score by chance."""
    ece, low, high = map(row.value, ("ece", "noise_floor.low", "noise_floor.high"))
    finding = "is miscalibrated" if ece > high else "is not shown to be miscalibrated"
    return (
        f"{row.name} {finding}: its ECE is {ece:.3f}, where a calibrated model would "
        f"score {low:.3f} to {high:.3f} on this many samples."
    )


def _each_of(names: list[str], are_all: bool) -> str:
    if len(names) == 1:
        return names[0]
    return "Each row" if are_all else f"Each of {_listed(names)}"


def _beyond_advice(evaluation: Evaluation) -> str:
    return f"over {MOST_SEEDS_ADVISED} seeds" if evaluation.seeds else "far more seeds or samples"


def _times(factor: float) -> str:
    return f"{factor:.1f} times" if factor < 10 else f"{min(factor, 100):.0f} times"


def _metric_name(comparison: Comparison) -> str:
    return metric_title(comparison.metric).replace("Accuracy", "accuracy")


def _listed(names: Sequence[str]) -> str:
    if len(names) > MOST_NAMED + 1:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
