"""The table that sets a paper's own figures beside the study's."""

from calibrant.analysis.results import Evaluation, Row
from calibrant.report.notation import UNDEFINED, Notation
from calibrant.report.tables.table import Table, coefficient

DECIMALS = 4  # as papers print a percentage with two


def published_tables(evaluation: Evaluation) -> list[Table]:
    if not evaluation.published:
        return []
    shown, lines = Notation(evaluation), []
    for row in evaluation.rows:
        for metric, theirs in evaluation.published.rows.get(row.name, {}).items():
            if metric == "coefficient":
                cells = [
                    "Coefficient",
                    coefficient(row),
                    UNDEFINED,
                    f"{theirs:g}",
                    UNDEFINED,
                    UNDEFINED,
                ]
            elif theirs is not None and row.mean.get(metric) is not None:
                cells = [shown.title(metric), *_cells(row, metric, theirs, shown)]
            else:
                continue
            lines.append([shown.row(row.name), *cells])
    header = [
        "Model",
        "Metric",
        "Ours",
        "Our 95% interval",
        "Paper",
        "Difference",
        "Paper's figure",
    ]
    note = (
        f'The column "Paper" is copied from {evaluation.published.source}, and was not measured in '
        "this study. A difference is ours minus the paper's. Our interval leaves out the paper's "
        "own uncertainty."
    )
    return [Table("paper", "Beside the paper", header, lines, note, labels=2)]


def _cells(row: Row, metric: str, theirs: float, shown: Notation) -> list[str]:
    ours, interval, place = row.value(metric), UNDEFINED, UNDEFINED
    if ends := row.published_intervals.get(metric) or row.intervals.get(metric):
        interval = f"[{', '.join(shown.number(metric, end, DECIMALS) for end in ends)}]"
        place = "inside" if ends[0] <= theirs <= ends[1] else "outside"
    difference = ("+" if ours > theirs else "−") + shown.number(
        metric, abs(ours - theirs), DECIMALS
    )
    copied = f"{shown.scale(metric) * theirs:g}"
    return [shown.number(metric, ours, DECIMALS), interval, copied, difference, place]
