"""The tables of differences between rows: the primary comparisons, and the exploratory ones."""

from collections import defaultdict

from calibrant.analysis.results import Comparison, Evaluation
from calibrant.report.tables.table import UNDEFINED, Table, metric_title, small, with_finding
from calibrant.report.tables.verdict import open_finding, what_settles


def primary_table(evaluation: Evaluation) -> Table:
    verdict, lines = evaluation.verdict, []
    open_rows = {row.row: row for row in verdict.open} if verdict else {}
    for each in evaluation.comparisons:
        if each.family != "primary":
            continue
        cells: list[str] = [each.verdict, UNDEFINED]
        if verdict and each.row in open_rows:
            row = open_rows[each.row]
            cells = [open_finding(row, verdict), what_settles(row, evaluation) or UNDEFINED]
        interval = f"[{small(each.low, '+')}, {small(each.high, '+')}]"
        lines.append([each.row, each.against, small(each.difference, "+"), interval, *cells])
    metric, level = (metric_title(verdict.metric), verdict.level) if verdict else ("", 0)
    is_chosen = evaluation.calibrators and any(row.validation for row in evaluation.rows)
    chosen = ", each with the calibrator that validation data prefers" if is_chosen else ""
    return Table(
        "verdicts",
        f"Each method against its baseline, on {metric}",
        ["Row", "Against", "Difference", "95% interval", "Finding", "What would settle it"],
        lines,
        f"The row minus the other{chosen}. A finding is "
        f"at the {100 * level:g}% level after Holm's correction, which the interval lacks.",
        labels=2,
    )


def secondary_table(evaluation: Evaluation) -> Table:
    by_pair: dict[tuple[str, str], dict[str, Comparison]] = defaultdict(dict)
    for each in evaluation.comparisons:
        if each.family == "secondary":
            by_pair[each.row, each.against][each.metric] = each
    metrics = dict.fromkeys(metric for row in evaluation.rows for metric in row.intervals)
    lines = []
    for pair, by_metric in by_pair.items():
        if any(each.verdict != "cannot tell" for each in by_metric.values()):
            lines.append([*pair, *(_cell(by_metric.get(metric)) for metric in metrics)])
    return Table(
        "secondary",
        "Other differences (exploratory)",
        ["Row", "Against", *map(metric_title, metrics)],
        lines,
        f"The {len(lines)} of {len(by_pair)} pairs in which something stands out. These marks have "
        "the Benjamini-Hochberg correction, so a few may be false. A difference without a mark may "
        "be chance, which does not make the rows equal.",
        labels=2,
    )


def _cell(each: Comparison | None) -> str:
    if each is None:
        return UNDEFINED
    if each.low == each.high == 0:
        return "the same"
    return with_finding(small(each.difference, "+"), each)
