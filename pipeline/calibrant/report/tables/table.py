"""A table as plain text cells, which Markdown, LaTeX and HTML each escape in their own way."""

from dataclasses import dataclass

from calibrant.analysis.results import Row
from calibrant.report.notation import UNDEFINED, Column, Notation


@dataclass(frozen=True)
class Table:
    """`name` is the stem of its file. The first `labels` columns say what a line is about."""

    name: str
    title: str
    header: list[str]
    lines: list[list[str]]
    note: str = ""
    labels: int = 1


def by_row(
    shown: Notation,
    name: str,
    title: str,
    rows: list[Row],
    columns: dict[str, Column],
    note: str = "",
) -> Table:
    """A table with a line for each row of the results, and a cell from each of the `columns`."""
    lines = [[_label(shown, row), *(cell(row) for cell in columns.values())] for row in rows]
    return Table(name, title, ["Model", *columns], lines, note)


def coefficient(row: Row) -> str:
    return UNDEFINED if row.coefficient is None else f"{row.coefficient:g}"


def _label(shown: Notation, row: Row) -> str:
    """The row's name, with any seeds that diverged or collapsed."""
    total = row.diverged_seeds + max(len(row.seeds), 1)
    counts = {"diverged": row.diverged_seeds, "collapsed": row.collapsed_seeds}
    faults = [
        fault if total == 1 else f"{count} of {total} seeds {fault}"
        for fault, count in counts.items()
        if count
    ]
    return shown.row(row.name) + (f" ({', '.join(faults)})" if faults else "")
