"""A table as plain text cells, which Markdown, LaTeX and HTML each escape in their own way."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from calibrant.analysis.results import Comparison, Row

Column = Callable[[Row], str]
UNDEFINED = "-"


@dataclass(frozen=True)
class Table:
    """`name` is its file's. The first `labels` columns say what a line is about."""

    name: str
    title: str
    header: list[str]
    lines: list[list[str]]
    note: str = ""
    labels: int = 1
    bold: Collection[tuple[int, int]] = ()  # cells, by line and column


def by_row(
    name: str, title: str, rows: list[Row], columns: dict[str, Column], note: str = ""
) -> Table:
    lines = [[_label(row), *(cell(row) for cell in columns.values())] for row in rows]
    return Table(name, title, ["Row", *columns], lines, note)


def metric(name: str, decimals: int = 3, spread: bool = True) -> Column:
    """The mean over seeds, with the standard deviation where there is one."""

    def cell(row: Row) -> str:
        mean, std = row.mean[name], row.std[name]
        if mean is None:
            return UNDEFINED
        return f"{mean:.{decimals}f}" + (
            f" ± {std:.{decimals}f}" if spread and std is not None else ""
        )

    return cell


def small(number: float, sign: str = "") -> str:
    """Three decimals, or more where a difference would otherwise read as 0.000."""
    form = ".1e" if 0 < abs(number) < 0.00005 else ".4f" if 0 < abs(number) < 0.0005 else "z.3f"
    return format(number, sign + form).replace("-", "−")


def with_interval(each: Comparison) -> str:
    """The difference, and the finding if there is one."""
    numbers = "{} [{}, {}]".format(*(small(x, "+") for x in (each.difference, each.low, each.high)))
    return numbers + f" {each.verdict}" * (each.verdict != "cannot tell")


def metric_title(name: str) -> str:
    """Of a metric that rows are compared on, such as `ood.svhn.auroc`."""
    if name.startswith("ood."):
        return f"AUROC {name.split('.')[1]}"
    return {"accuracy": "Accuracy", "nll": "NLL", "ece": "ECE", "brier": "Brier"}[name]


def _label(row: Row) -> str:
    total = row.diverged_seeds + len(row.seeds)
    counts = {"diverged": row.diverged_seeds, "collapsed": row.collapsed_seeds}
    faults = [f"{count} of {total} seeds {fault}" for fault, count in counts.items() if count]
    return row.name + (f" ({', '.join(faults)})" if faults else "")
