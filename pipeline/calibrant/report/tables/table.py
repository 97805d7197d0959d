"""A table as plain text cells, which Markdown, LaTeX and HTML each escape in their own way."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from calibrant.analysis.results import Comparison, Row

Column = Callable[[Row], str]
UNDEFINED = "-"


@dataclass(frozen=True)
class Table:
    """`name` is the stem of its file. The first `labels` columns say what a line is about."""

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
    """A table with a line for each row of the results, and a cell from each of the `columns`."""
    lines = [[_label(row), *(cell(row) for cell in columns.values())] for row in rows]
    return Table(name, title, ["Row", *columns], lines, note)


def metric(name: str, decimals: int = 3, spread: bool = True) -> Column:
    """A column of the metric's mean over seeds, with the standard deviation where there is one."""

    def cell(row: Row) -> str:
        mean, std = row.mean[name], row.std[name]
        if mean is None:
            return UNDEFINED
        if not spread or std is None:
            return f"{mean:.{decimals}f}"
        return f"{mean:.{decimals}f} ± {std:.{decimals}f}"

    return cell


def coefficient(row: Row) -> str:
    return UNDEFINED if row.coefficient is None else f"{row.coefficient:g}"


def mean_with_interval(row: Row, name: str, mark: str = "") -> str:
    if name not in row.intervals:
        return UNDEFINED
    low, high = row.intervals[name]
    return f"{row.mean[name]:.3f}{mark} [{low:.3f}, {high:.3f}]"


def small(number: float, sign: str = "") -> str:
    """Formats a difference with three decimals, or with more where it would read as 0.000."""
    if number == 0 or abs(number) >= 0.0005:
        form = "z.3f"
    elif abs(number) >= 0.00005:
        form = ".4f"
    else:
        form = ".1e"
    return format(number, sign + form).replace("-", "−")


def with_interval(comparison: Comparison) -> str:
    """The difference and its interval, and the finding if there is one."""
    low, high = small(comparison.low, "+"), small(comparison.high, "+")
    return with_finding(f"{small(comparison.difference, '+')} [{low}, {high}]", comparison)


def with_finding(text: str, comparison: Comparison) -> str:
    return text if comparison.verdict == "cannot tell" else f"{text} {comparison.verdict}"


def metric_title(name: str) -> str:
    """The column title of a metric that rows are compared on, such as `nll` or `ood.svhn.auroc`."""
    if name.startswith("ood."):
        return f"AUROC {name.split('.')[1]}"
    return {"accuracy": "Accuracy", "nll": "NLL", "ece": "ECE", "brier": "Brier"}[name]


def _label(row: Row) -> str:
    """The row's name, with any seeds that diverged or collapsed."""
    total = row.diverged_seeds + len(row.seeds)
    counts = {"diverged": row.diverged_seeds, "collapsed": row.collapsed_seeds}
    faults = [f"{count} of {total} seeds {fault}" for fault, count in counts.items() if count]
    return row.name + (f" ({', '.join(faults)})" if faults else "")
