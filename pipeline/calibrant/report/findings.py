"""The verdict's details in sentences, for a reader who wants more than the first screen."""

from collections import defaultdict
from collections.abc import Sequence

from calibrant.analysis.results import (
    MOST_SEEDS_ADVISED,
    Evaluation,
    OpenRow,
    Standing,
    Verdict,
    metric_against_constant,
)
from calibrant.report.notation import Notation

MOST_NAMED = 6
# What is said of the candidates of each standing. The first screen has the recommended one.
HEADINGS: dict[Standing, str] = {
    "too close to call": "Too close to call",
    "behind an ensemble": "Behind an ensemble, and behind no single model",
    "ruled out": "Ruled out, since another model is shown to be better",
    "no better than a constant": "Not shown to beat a constant prediction",
    "collapsed": "Left out for having collapsed",
}


def findings(evaluation: Evaluation) -> list[str]:
    verdict, shown = evaluation.verdict, Notation(evaluation)
    if not verdict:
        return calibrator_effects(evaluation, shown)
    lines = _on_the_recommended(evaluation, verdict, shown) if verdict.recommended else []
    if verdict.best_single:
        lines.append(f"The best single model is {shown.row(verdict.best_single)}.")
    standings = verdict.standings()
    for standing, heading in HEADINGS.items():
        if names := [shown.row(name) for name in standings if standings[name] == standing]:
            lines.append(f"{heading}: {listed(names)}.")
    return lines + _limits(evaluation, verdict, shown) + calibrator_effects(evaluation, shown)


def _on_the_recommended(evaluation: Evaluation, verdict: Verdict, shown: Notation) -> list[str]:
    row = evaluation.row(str(verdict.recommended))
    name = shown.row(row.name)
    lines = [f"{name} is recommended: {verdict.reason}."]
    own = [each for each in evaluation.comparisons if each.row == row.name]
    for against in (each.against for each in own if each.family == "primary"):
        worse = (each for each in own if each.against == against and each.verdict == "worse")
        if metrics := [shown.words(each.metric) for each in worse]:
            lines.append(f"It is worse than {shown.row(against)} on {listed(metrics)}.")
    if evaluation.constant:
        metric = metric_against_constant(verdict.metric)
        ours, theirs = (
            shown.in_words(metric, each.value(metric)) for each in (row, evaluation.constant)
        )
        lines.append(
            f"Its {shown.words(metric)} is {ours}, and that of a constant prediction {theirs}."
        )
    if evaluation.exported_as_best not in (None, row.name.removesuffix("_test"), row.name):
        other = shown.row(str(evaluation.exported_as_best))
        lines.append(
            f"Validation data alone prefers {other}, which is the model that is exported as 'best'."
        )
    return lines


def calibrator_effects(evaluation: Evaluation, shown: Notation) -> list[str]:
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
            metrics = [
                shown.words(each.metric) for each in against_plain if each.verdict == finding
            ]
            if metrics:
                effects.append(f"{finding} on {listed(metrics)}")
        title = evaluation.calibrators[row.calibrator]
        subject = f"{title[0].upper()}{title[1:]} of {shown.plain(row.plain_name)}"
        lines.append(f"{subject}: {'; '.join(effects) or 'no effect is shown'}.")
    return lines


def what_settles(row: OpenRow, evaluation: Evaluation) -> str | None:
    """What would decide an open comparison, if it matters."""
    if not row.matters:
        return None
    seeds = [len(evaluation.row(name).seeds) for name in (row.row, row.against)]
    if row.test_set_factor:
        factor = min(row.test_set_factor, 100)
        times = f"{max(factor, 1.1):.1f}" if factor < 10 else f"{factor:.0f}"
        return f"at least {times} times the test samples" + ", and many seeds" * bool(max(seeds))
    if row.seeds_needed and 1 in seeds:
        return f"{row.seeds_needed} seeds, to begin with"
    if row.seeds_needed:
        return f"{row.seeds_needed} seeds"
    return f"over {MOST_SEEDS_ADVISED} seeds" if max(seeds) else "more test samples"


def _limits(evaluation: Evaluation, verdict: Verdict, shown: Notation) -> list[str]:
    """Warns of the candidates that have fewer than three seeds."""
    by_seeds = defaultdict(list)
    for row in map(evaluation.row, verdict.standings()):
        if not row.is_fitted_once:
            by_seeds[len(row.seeds)].append(shown.row(row.name))
    limits = {
        0: "is given as one model, so this holds for that model, and not for its method",
        1: "has one seed, so only a gap far beyond the test set's own noise counts",
        2: "has two seeds, so its verdict is provisional",
    }
    return [
        f"{_each_of(names, len(verdict.standings()))} {limits[count]}."
        for count, names in sorted(by_seeds.items())
        if count in limits
    ]


def _each_of(names: list[str], candidates: int) -> str:
    if len(names) == 1:
        return names[0]
    return "Each model" if len(names) == candidates else f"Each of {listed(names)}"


def listed(names: Sequence[str], most: int = MOST_NAMED) -> str:
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
