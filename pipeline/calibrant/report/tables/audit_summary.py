"""What `calibrant audit` prints: whether the confidence can be trusted, in a few figures.

Every line fits into `WIDTH` columns. The other metrics are in `--json` and in the report.
"""

import textwrap
from dataclasses import replace

import numpy as np

from calibrant.analysis.results import Evaluation, Row
from calibrant.report.findings import findings
from calibrant.report.first_screen import against_the_floor, first_screen
from calibrant.report.notation import UNDEFINED, Column, Notation, one_line
from calibrant.report.tables.classes import recall_table
from calibrant.report.tables.contents import caption, temperature
from calibrant.report.tables.markdown import markdown_table, opening_lines
from calibrant.report.tables.table import by_row

WIDTH = 100
LONGEST_NAME = 40
LEGEND = (
    "ECE is the average gap between confidence and accuracy, and 95% intervals are in brackets. "
    "Answered is the largest share of the samples, most confident first, that is 95% right. --json "
    "and --report DIR give every metric."
)


def audit_summary(evaluation: Evaluation) -> str:
    tables = _tables(evaluation, _columns(evaluation))
    verdict = "\n".join(map(_wrapped, _verdict(evaluation)))
    blocks = [_wrapped(caption(evaluation)), *tables, _wrapped(LEGEND), *_by_class(evaluation)]
    return "\n\n".join([*blocks, verdict])


def _verdict(evaluation: Evaluation) -> list[str]:
    """The report's first lines for several models. For one, the tables have said most of those."""
    if evaluation.verdict:
        return [*opening_lines(first_screen(evaluation)), *findings(evaluation)]
    shown = Notation(evaluation)
    return [*(against_the_floor(row, shown) for row in evaluation.rows), *findings(evaluation)]


def _by_class(evaluation: Evaluation) -> list[str]:
    """The title and the table of each class's recall and precision, if the classes are few."""
    table = recall_table(evaluation)
    if not (evaluation.has_classes and table.lines):
        return []
    header = [title.removesuffix(" ↑") for title in table.header]
    lines = [[_short(name), *figures] for name, *figures in table.lines]
    return [_wrapped(f"{table.title}:"), markdown_table(replace(table, header=header, lines=lines))]


def _columns(evaluation: Evaluation) -> dict[str, Column]:
    shown = Notation(evaluation)
    columns: dict[str, Column] = {
        "Accuracy": shown.mean_with_interval("accuracy"),
        "Confidence": lambda row: f"{_mean_confidence(row):.3f}",
        "ECE": shown.mean_with_interval("ece"),
        "NLL (log loss)": shown.mean("nll", spread=False),
        "Answered": shown.mean("answered_at.95", spread=False),
        "Temperature": temperature(shown, spread=False),
    }
    if evaluation.set_coverage:
        columns["Coverage of sets"] = shown.mean("sets.lac.coverage", spread=False)
        columns["Classes in a set"] = shown.mean("sets.lac.size", decimals=2, spread=False)
    for name in evaluation.ood:
        columns[_short(f"AUROC {name}")] = shown.mean(f"ood.{name}.auroc", spread=False)
    return {
        title: cell
        for title, cell in columns.items()
        if any(cell(row) != UNDEFINED for row in evaluation.rows)
    }


def _tables(evaluation: Evaluation, columns: dict[str, Column]) -> list[str]:
    """Lay the columns out in as few tables as fit the width."""
    groups: list[dict[str, Column]] = [{}]
    for title, cell in columns.items():
        wider = _table(evaluation, groups[-1] | {title: cell})
        if len(wider.splitlines()[0]) > WIDTH:
            groups.append({})
        groups[-1][title] = cell
    return [_table(evaluation, group) for group in groups]


def _table(evaluation: Evaluation, columns: dict[str, Column]) -> str:
    table = by_row(Notation(evaluation), "audit", "Audit", evaluation.rows, columns)
    lines = [[_short(name), *figures] for name, *figures in table.lines]
    return markdown_table(replace(table, header=["Model", *columns], lines=lines))


def _mean_confidence(row: Row) -> float:
    return float(np.average(row.reliability.confidence, weights=row.reliability.samples))


def _short(name: str) -> str:
    """Cut the middle out of a long name, since its end may name a calibrator."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 3]}...{name[-half:]}"


def _wrapped(text: str) -> str:
    return textwrap.fill(one_line(text), WIDTH, break_on_hyphens=False)
