"""What `calibrant audit` prints: whether the confidence can be trusted, in a few figures.

Every line fits into `WIDTH` columns. The other metrics are in `--json` and in the report.
"""

import textwrap
from dataclasses import replace

import numpy as np

from calibrant.analysis.results import Evaluation, Row
from calibrant.report.tables.classes import one_line, recall_table
from calibrant.report.tables.contents import caption
from calibrant.report.tables.markdown import headlines, markdown_table
from calibrant.report.tables.table import UNDEFINED, Column, by_row, mean_with_interval, metric

WIDTH = 100
LONGEST_NAME = 40
LEGEND = (
    "ECE is the average gap between confidence and accuracy, and 95% intervals are in brackets. "
    "Answered is the largest share of the samples, most confident first, that is 95% right. --json "
    "and --report DIR give every metric."
)


def audit_summary(evaluation: Evaluation) -> str:
    tables = _tables(evaluation.rows, _columns(evaluation))
    verdict = "\n".join(map(_wrapped, headlines(evaluation)))
    blocks = [_wrapped(caption(evaluation)), *tables, _wrapped(LEGEND), *_by_class(evaluation)]
    return "\n\n".join([*blocks, verdict])


def _by_class(evaluation: Evaluation) -> list[str]:
    """The title and the table of each class's recall and precision, if the classes are few."""
    table = recall_table(evaluation)
    if not (evaluation.has_classes and table.lines):
        return []
    header = [title.removesuffix(" ↑") for title in table.header]
    lines = [[_short(name), *figures] for name, *figures in table.lines]
    return [_wrapped(f"{table.title}:"), markdown_table(replace(table, header=header, lines=lines))]


def _columns(evaluation: Evaluation) -> dict[str, Column]:
    columns: dict[str, Column] = {
        "Accuracy": lambda row: mean_with_interval(row, "accuracy"),
        "Confidence": lambda row: f"{_mean_confidence(row):.3f}",
        "ECE": lambda row: mean_with_interval(row, "ece"),
        "NLL (log loss)": metric("nll", spread=False),
        "Answered": metric("answered_at.95", spread=False),
        "Temperature": _temperature,
    }
    if evaluation.set_coverage:
        columns["Coverage of sets"] = metric("sets.lac.coverage", spread=False)
        columns["Classes in a set"] = metric("sets.lac.size", decimals=2, spread=False)
    for name in evaluation.ood:
        columns[_short(f"AUROC {name}")] = metric(f"ood.{name}.auroc", spread=False)
    return {
        title: cell
        for title, cell in columns.items()
        if any(cell(row) != UNDEFINED for row in evaluation.rows)
    }


def _tables(rows: list[Row], columns: dict[str, Column]) -> list[str]:
    """Lay the columns out in as few tables as fit the width."""
    groups: list[dict[str, Column]] = [{}]
    for title, cell in columns.items():
        wider = _table(rows, groups[-1] | {title: cell})
        if len(wider.splitlines()[0]) > WIDTH:
            groups.append({})
        groups[-1][title] = cell
    return [_table(rows, group) for group in groups]


def _table(rows: list[Row], columns: dict[str, Column]) -> str:
    table = by_row("audit", "Audit", rows, columns)
    lines = [[_short(name), *figures] for name, *figures in table.lines]
    return markdown_table(replace(table, header=["Model", *columns], lines=lines))


def _mean_confidence(row: Row) -> float:
    return float(np.average(row.reliability.confidence, weights=row.reliability.samples))


def _temperature(row: Row) -> str:
    temperature = row.mean["temperature"]
    return UNDEFINED if temperature in (None, 1) else f"{temperature:.2f}"


def _short(name: str) -> str:
    """Cut the middle out of a long name, since its end may name a calibrator."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 3]}...{name[-half:]}"


def _wrapped(text: str) -> str:
    return textwrap.fill(one_line(text), WIDTH, break_on_hyphens=False)
