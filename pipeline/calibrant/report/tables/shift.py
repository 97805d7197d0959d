"""The tables of results under each shift of the test data."""

from calibrant.analysis.results import Evaluation, shift_metric
from calibrant.metrics.catalogue import SHIFT_METRICS
from calibrant.report.notation import UNDEFINED, Notation
from calibrant.report.tables.table import Table, by_row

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
    shown, severities = Notation(evaluation), evaluation.shifts[name]
    columns = {
        f"{shown.title(each)}, {title}": shown.mean(shift_metric(name, each, at), spread=False)
        for each in SHIFT_METRICS
        for title, at in levels(severities).items()
    }
    title = f"Under the shift {shown.name(name)}"
    if severities:
        title += ", by severity"
    return by_row(shown, f"shift-{name}", title, evaluation.rows, columns, NOTE)


def _verdicts(evaluation: Evaluation) -> Table:
    shown, metric = Notation(evaluation), "nll"
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for each in evaluation.shift_comparisons:
        _, shift, metric = each.metric.split(".")
        cells.setdefault((each.row, each.against), {})[shift] = shown.with_interval(each)
    return Table(
        "verdicts-under-shift",
        f"Each method against its baseline under shift, on {shown.title(metric)}",
        ["Model", "Against", *map(shown.name, evaluation.shifts)],
        [
            [*map(shown.row, pair), *(own.get(shift, UNDEFINED) for shift in evaluation.shifts)]
            for pair, own in cells.items()
        ],
        "The model minus the other, as a mean over the severities. The intervals of this table all "
        "hold at once, and a difference without a mark is too close to call.",
        labels=2,
    )
