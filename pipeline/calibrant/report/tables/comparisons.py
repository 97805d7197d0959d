"""The tables of differences between rows: the primary comparisons, and the exploratory ones."""

from collections import defaultdict

from calibrant.analysis.results import Comparison, Evaluation
from calibrant.report.findings import what_settles
from calibrant.report.notation import UNDEFINED, Notation, with_finding
from calibrant.report.tables.table import Table

OPEN = "too close to call"


def finding_in_words(comparison: Comparison) -> str:
    return OPEN if comparison.verdict == "cannot tell" else comparison.verdict


def primary_table(evaluation: Evaluation) -> Table:
    """A line for each candidate: its standing among all, and its comparison with its baseline."""
    verdict, shown = evaluation.verdict, Notation(evaluation)
    primary = {each.row: each for each in evaluation.comparisons if each.family == "primary"}
    if not (verdict and primary):
        return Table("verdicts", "", [], [])
    standings, open_rows = verdict.standings(), {each.row: each for each in verdict.open}
    lines = []
    for row in (each for each in evaluation.rows if each.name in standings):
        mean, cells = shown.number(verdict.metric, row.value(verdict.metric)), [UNDEFINED] * 5
        if each := primary.get(row.name):
            advice = (
                what_settles(open_rows[row.name], evaluation) if row.name in open_rows else None
            )
            cells = [
                shown.row(each.against),
                shown.difference(each.metric, each.difference, "+"),
                shown.interval(each),
                finding_in_words(each),
                advice or UNDEFINED,
            ]
        lines.append([shown.row(row.name), standings[row.name], mean, *cells])
    header = ["Model", "Among all", shown.title(verdict.metric), "Baseline", "Difference", "Range"]
    is_chosen = evaluation.calibrators and any(row.validation for row in evaluation.rows)
    chosen = "Each method has the calibrator that validation data prefers. " if is_chosen else ""
    return Table(
        "verdicts",
        f"Each method among all, and against its baseline, on {shown.words(verdict.metric)}",
        [*header, "Against it", "What would settle it"],
        lines,
        f"{chosen}A difference is the model minus its baseline, on the seeds that they share. The "
        f"ranges are intervals that all hold at once, with a chance of "
        f"{100 * (1 - verdict.level):g}%.",
        labels=2,
    )


def secondary_table(evaluation: Evaluation) -> Table:
    shown = Notation(evaluation)
    by_pair: dict[tuple[str, str], dict[str, Comparison]] = defaultdict(dict)
    for each in evaluation.comparisons:
        if each.family == "secondary":
            by_pair[each.row, each.against][each.metric] = each
    metrics = dict.fromkeys(metric for row in evaluation.rows for metric in row.intervals)
    lines = []
    for pair, by_metric in by_pair.items():
        if any(each.verdict != "cannot tell" for each in by_metric.values()):
            cells = (_cell(by_metric.get(metric), shown) for metric in metrics)
            lines.append([*map(shown.row, pair), *cells])
    return Table(
        "secondary",
        "Other differences (exploratory)",
        ["Model", "Against", *map(shown.title, metrics)],
        lines,
        f"The {len(lines)} of {len(by_pair)} pairs in which something stands out. These marks have "
        "the Benjamini-Hochberg correction, so a few may be false. A difference without a mark may "
        "be chance, which does not make the models equal.",
        labels=2,
    )


def _cell(each: Comparison | None, shown: Notation) -> str:
    if each is None:
        return UNDEFINED
    if each.low == each.high == 0:
        return "the same"
    return with_finding(shown.difference(each.metric, each.difference, "+"), each)
