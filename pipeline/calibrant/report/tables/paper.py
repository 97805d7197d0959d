"""The results as a paper shows them: intervals, marks for findings, and the best set in bold."""

from dataclasses import replace

from calibrant.analysis.results import Evaluation, Row, row_name
from calibrant.report.tables.table import (
    Column,
    Table,
    by_row,
    coefficient,
    mean_with_interval,
    metric_title,
)

MARKS = {"better": "∗", "worse": "†"}


def paper_table(evaluation: Evaluation) -> Table:
    marks = _marks(evaluation)

    def column(metric: str) -> Column:
        return lambda row: mean_with_interval(row, metric, marks.get((row.name, metric), ""))

    metrics = list(dict.fromkeys(metric for row in evaluation.rows for metric in row.intervals))
    columns: dict[str, Column] = {}
    if any(row.coefficient is not None for row in evaluation.rows):
        columns["Coefficient"] = coefficient
    columns |= {metric_title(metric): column(metric) for metric in metrics}
    note = (
        "Means with 95% intervals. ∗ is better and † worse than the baseline: a plain row than the "
        "plain one, a calibrated row than the calibrated one, and the calibrated baseline than the "
        "plain one."
    )
    table = by_row("summary", "Summary", evaluation.rows, columns, note)
    verdict = evaluation.verdict
    if not verdict:
        return table
    title = metric_title(verdict.metric)
    bold = set()
    for line, row in enumerate(evaluation.rows):
        if row.name in verdict.best:
            bold |= {(line, 0), (line, table.header.index(title))}
    note += (
        f" Bold rows may be the best on {title}. Only the marks on {title} of each method's "
        "preferred row, against the baseline's preferred row, are primary tests."
    )
    return replace(table, note=note, bold=bold)


def _marks(evaluation: Evaluation) -> dict[tuple[str, str], str]:
    """The mark of each row and metric. A row has several comparisons, and a cell shows one."""
    primary = {
        each.row: each.against for each in evaluation.comparisons if each.family == "primary"
    }
    marks = {}
    for each in evaluation.comparisons:
        row, other = evaluation.row(each.row), evaluation.row(each.against)
        if row.name in primary:
            is_shown = other.name == primary[row.name]
        elif not row.calibrator:
            is_shown = not other.calibrator
        elif row.calibrator == evaluation.reference and other.name == row.plain_name:
            is_shown = True  # the calibrated baseline against the plain one
        else:
            is_shown = other.calibrator == evaluation.reference
        if is_shown:
            marks[each.row, each.metric] = MARKS.get(each.verdict, "")
    return marks


def with_display_names(table: Table, evaluation: Evaluation) -> Table:
    """Puts the user's `display_names` into the cells that name rows, and the headings that name
    sets.
    """
    given = evaluation.display_names

    def shown(row: Row) -> str:
        method, *overrides = row.plain_name.split(",")
        plain = given.get(row.plain_name, ", ".join([given.get(method, method), *overrides]))
        if row.calibrator in given:
            return f"{plain} + {given[row.calibrator]}"
        return row_name(plain, row.calibrator)

    names = {row.name: given.get(row.name, shown(row)) for row in evaluation.rows} if given else {}

    def label(cell: str) -> str:
        name, space, rest = cell.partition(" ")
        return names.get(name, name) + space + rest

    headings = {f"AUROC {name}": f"AUROC {given.get(name, name)}" for name in evaluation.ood}
    headings |= {name: given.get(name, name) for name in evaluation.shifts}
    lines = [[*map(label, line[: table.labels]), *line[table.labels :]] for line in table.lines]
    return replace(table, lines=lines, header=[headings.get(cell, cell) for cell in table.header])
