"""The tables of results under each shift of the test data."""

from calibrant.analysis.results import SHIFT_METRICS, Evaluation, shift_metric
from calibrant.report.tables.table import Table, by_row, metric, metric_title, with_interval

NOTE = (
    "Calibrators are as clean validation data fitted them. The clean columns are of as many test "
    "samples as the shifted ones, since ECE is larger on fewer."
)


def shift_tables(evaluation: Evaluation) -> list[Table]:
    return [_verdicts(evaluation), *(_by_severity(evaluation, name) for name in evaluation.shifts)]


def levels(severities: list[int]) -> dict[str, int | None]:
    """The title of each column of a shift, with the severity to give to `shift_metric`."""
    if not severities:
        return {"clean": 0, "shifted": None}
    return {"clean": 0, **{str(severity): severity for severity in severities}}


def _by_severity(evaluation: Evaluation, name: str) -> Table:
    severities = evaluation.shifts[name]
    columns = {
        f"{metric_title(each)}, {title}": metric(shift_metric(name, each, at), spread=False)
        for each in SHIFT_METRICS
        for title, at in levels(severities).items()
    }
    title = f"Under the shift {name}"
    if severities:
        title += ", by severity"
    return by_row(f"shift-{name}", title, evaluation.rows, columns, NOTE)


def _verdicts(evaluation: Evaluation) -> Table:
    title = metric_title(evaluation.verdict.metric) if evaluation.verdict else ""
    cells: dict[tuple[str, str], list[str]] = {}
    for each in evaluation.shift_comparisons:
        cells.setdefault((each.row, each.against), []).append(with_interval(each))
    return Table(
        "verdicts-under-shift",
        f"Each method against its baseline under shift, on {title}",
        ["Row", "Against", *evaluation.shifts],
        [[*pair, *by_shift] for pair, by_shift in cells.items()],
        "The row minus the other, as a mean over the severities, with its 95% interval. The marks "
        "have Holm's correction over this table. A difference without one may be chance.",
        labels=2,
    )
