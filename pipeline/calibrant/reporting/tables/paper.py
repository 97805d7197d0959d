"""The results as a paper shows them: intervals, marks for findings, and the best set in bold."""

from dataclasses import replace

from calibrant.analysis.results import Evaluation, Row
from calibrant.reporting.tables.table import UNDEFINED, Column, Table, by_row, metric_title

MARKS = {"better": "∗", "worse": "†"}


def paper_table(evaluation: Evaluation) -> Table:
    marks: dict[tuple[str, str], str] = {}
    primary = {c.row: c.against for c in evaluation.comparisons if c.family == "primary"}
    for each in evaluation.comparisons:
        row, other = evaluation.row(each.row), evaluation.row(each.against)
        is_alike = other.calibrator == (row.calibrator and evaluation.reference)
        is_own = other.name == row.plain_name and row.calibrator == evaluation.reference
        if each.against == primary[each.row] if each.row in primary else is_alike or is_own:
            marks[each.row, each.metric] = MARKS.get(each.verdict, "")

    def column(metric: str) -> Column:
        def cell(row: Row) -> str:
            if metric not in row.intervals:
                return UNDEFINED
            low, high = row.intervals[metric]
            mark = marks.get((row.name, metric), "")
            return f"{row.mean[metric]:.3f}{mark} [{low:.3f}, {high:.3f}]"

        return cell

    metrics = list(dict.fromkeys(metric for row in evaluation.rows for metric in row.intervals))
    columns: dict[str, Column] = {}
    if any(row.coefficient is not None for row in evaluation.rows):
        columns["Coefficient"] = lambda r: (
            UNDEFINED if r.coefficient is None else f"{r.coefficient:g}"
        )
    columns |= {metric_title(metric): column(metric) for metric in metrics}
    note = (
        "Means with 95% intervals. ∗ is better and † worse than the baseline: a plain row than the "
        "plain one, a calibrated row than the calibrated one, and the calibrated baseline than the "
        "plain one."
    )
    table = by_row("summary", "Summary", evaluation.rows, columns, note)
    if not (verdict := evaluation.verdict):
        return table
    title = metric_title(verdict.metric)
    best = [at for at, row in enumerate(evaluation.rows) if row.name in verdict.best]
    note += (
        f" Bold rows may be the best on {title}. Only the marks on {title} of each method's "
        "preferred row, against the baseline's preferred row, are primary tests."
    )
    return replace(
        table, note=note, bold={(at, c) for at in best for c in (0, table.header.index(title))}
    )


def with_display_names(table: Table, evaluation: Evaluation) -> Table:
    """In the columns that name rows, and in the headings that name OOD sets and shifts."""
    given = evaluation.display_names

    def shown(row: Row) -> str:
        method, *overrides = row.plain_name.split(",")
        plain = given.get(row.plain_name, ", ".join([given.get(method, method), *overrides]))
        if row.calibrator in given:
            return f"{plain} + {given[row.calibrator]}"
        return plain + f"+{row.calibrator}" * bool(row.calibrator)

    names = {row.name: given.get(row.name, shown(row)) for row in evaluation.rows} if given else {}

    def label(cell: str) -> str:
        name, space, rest = cell.partition(" ")
        return names.get(name, name) + space + rest

    headings = {f"AUROC {name}": f"AUROC {given.get(name, name)}" for name in evaluation.ood}
    headings |= {name: given.get(name, name) for name in evaluation.shifts}
    lines = [[*map(label, line[: table.labels]), *line[table.labels :]] for line in table.lines]
    return replace(table, lines=lines, header=[headings.get(cell, cell) for cell in table.header])
