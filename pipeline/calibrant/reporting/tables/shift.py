"""The results under each `shift`."""

from calibrant.analysis.results import SHIFT_METRICS, Evaluation, shift_metric
from calibrant.reporting.tables.table import Table, by_row, metric, metric_title, with_interval

NOTE = (
    "Calibrators are as clean validation data fitted them. The clean columns are of as many test "
    "samples as the shifted ones, since ECE is larger on fewer."
)


def shift_tables(evaluation: Evaluation) -> list[Table]:
    return [_verdicts(evaluation), *(_by_severity(evaluation, name) for name in evaluation.shifts)]


def levels(severities: list[int]) -> dict[str, int | None]:
    """By title, as `shift_metric` takes them."""
    return {"clean": 0, **({str(each): each for each in severities} or {"shifted": None})}


def _by_severity(evaluation: Evaluation, name: str) -> Table:
    severities = evaluation.shifts[name]
    columns = {
        f"{metric_title(each)}, {title}": metric(shift_metric(name, each, at), spread=False)
        for each in SHIFT_METRICS
        for title, at in levels(severities).items()
    }
    title = f"Under the shift {name}" + ", by severity" * bool(severities)
    return by_row(f"shift-{name}", title, evaluation.rows, columns, NOTE)


def _verdicts(evaluation: Evaluation) -> Table:
    found = evaluation.shift_comparisons
    title = metric_title(evaluation.verdict.metric) if evaluation.verdict else ""
    pairs = dict.fromkeys((each.row, each.against) for each in found)
    return Table(
        "verdicts-under-shift",
        f"Each method against its baseline under shift, on {title}",
        ["Row", "Against", *evaluation.shifts],
        [
            [*pair, *(with_interval(c) for c in found if (c.row, c.against) == pair)]
            for pair in pairs
        ],
        "The row minus the other, as a mean over the severities, with its 95% interval. The marks "
        "have Holm's correction over this table. A difference without one may be chance.",
        labels=2,
    )
