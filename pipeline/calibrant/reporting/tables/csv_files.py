"""The results as CSV: tables for spreadsheets, and series for `dvc plots`."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from calibrant.analysis.results import SHIFT_METRICS, Evaluation, Row, Selection, shift_metric
from calibrant.reporting.tables.shift import levels
from calibrant.tables.cells import as_inert_text

Line = dict[str, object]
# These metrics have a file of their own.
BY_DETECTOR = re.compile(r"ood\.(?P<ood>[^.]+)\.scores\.(?P<score>[^.]+)\.(?P<metric>\w+)")


def table_files(evaluation: Evaluation) -> dict[str, str]:
    """File name to text."""
    rows, selection = evaluation.rows, evaluation.selection
    metrics = [name for row in rows[:1] for name in row.mean if not BY_DETECTOR.fullmatch(name)]
    further = [*evaluation.shift_comparisons, *evaluation.detector_comparisons]
    shifted = [line for row in rows for line in _shift_lines(row, evaluation.shifts)]
    return ({"shift.csv": csv_text(shifted)} if shifted else {}) | {
        "results.csv": csv_text([_row_line(row, metrics) for row in rows]),
        "seeds.csv": csv_text(
            [
                {"row": row.name, "run": row.run, "seed": seed, **{m: found[m] for m in metrics}}
                for row in rows
                for seed, found in row.by_seed.items()
            ]
        ),
        "ood_scores.csv": csv_text([line for row in rows for line in _detector_lines(row)]),
        "comparisons.csv": csv_text(list(map(vars, evaluation.comparisons + further))),
        "classes.csv": csv_text(
            [
                {"row": row.name, "class": name, **{k: v[i] for k, v in vars(row.by_class).items()}}
                for row in rows
                for i, name in enumerate(evaluation.class_names)
            ]
        ),
        "selection.csv": csv_text(_selection_lines(selection) if selection else []),
    }


def reliability_files(evaluation: Evaluation) -> dict[str, str]:
    """A file for each row: `dvc plots diff` draws one line a file and revision."""
    return {
        f"{row.name}.csv": _series(
            {key: getattr(row.reliability, key) for key in ("confidence", "accuracy", "samples")}
        )
        for row in evaluation.rows
    }


def training_files(evaluation: Evaluation) -> dict[str, str]:
    files = {}
    for row in evaluation.rows:
        if row.training:
            columns = {name: curve.mean for name, curve in row.training.items()}
            epochs = list(range(1, len(columns["train_nll"]) + 1))
            files[f"{row.name}.csv"] = _series({"epoch": epochs, **columns})
    return files


def _row_line(row: Row, metrics: Iterable[str]) -> Line:
    keys = ("run", "coefficient", "baseline", "diverged_seeds", "collapsed_seeds")
    line = {"row": row.name, **{key: getattr(row, key) for key in keys}, "seeds": len(row.seeds)}
    line |= _with_std(row, {name: name for name in metrics})
    for name, (low, high) in row.intervals.items():
        line |= {f"{name}_low": low, f"{name}_high": high}
    return line


def _detector_lines(row: Row) -> Iterator[Line]:
    columns: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for match in filter(None, map(BY_DETECTOR.fullmatch, row.mean)):
        columns[match["ood"], match["score"]][match["metric"]] = match[0]
    for (ood, score), metrics in columns.items():
        yield {"row": row.name, "ood": ood, "score": score, **_with_std(row, metrics)}


def _shift_lines(row: Row, shifts: dict[str, list[int]]) -> Iterator[Line]:
    for name, severities in shifts.items():
        for severity in levels(severities).values():
            metrics = {each: shift_metric(name, each, severity) for each in SHIFT_METRICS}
            yield {"row": row.name, "shift": name, "severity": severity, **_with_std(row, metrics)}


def _selection_lines(selection: Selection) -> list[Line]:
    return [
        {
            "row": name,
            "run": candidate.name,
            "coefficient": candidate.coefficient,
            "seeds": len(candidate.seeds),
            f"validation_{selection.metric}": candidate.value,
            "selected": candidate.name == choice.winner,
        }
        for name, choice in selection.rows.items()
        for candidate in choice.candidates
    ]


def _with_std(row: Row, metrics: dict[str, str]) -> Line:
    """`metrics` has each column's metric."""
    line: Line = {}
    for column, name in metrics.items():
        line |= {column: row.mean[name], f"{column}_std": row.std[name]}
    return line


def _series(columns: dict[str, list[Any]]) -> str:
    lines = zip(*columns.values(), strict=True)
    return csv_text([dict(zip(columns, line, strict=True)) for line in lines], digits=5)


def csv_text(lines: list[Line], digits: int = 10, with_header: bool = True) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    header = list(lines[0]) if lines else ["row"]
    writer.writerows([header] * with_header)
    for line in lines:
        writer.writerow(_cell(line.get(column), digits) for column in header)
    return text.getvalue()


def _cell(value: Any, digits: int) -> Any:
    if isinstance(value, str):
        return as_inert_text(value)
    return f"{value:.{digits}g}" if isinstance(value, float) else value
