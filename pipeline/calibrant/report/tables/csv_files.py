"""The results as CSV: tables for spreadsheets, and series for `dvc plots`."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from calibrant.analysis.results import Evaluation, Row, Selection, shift_metric
from calibrant.io.tables.cells import as_inert_text
from calibrant.metrics.catalogue import SHIFT_METRICS
from calibrant.report.notation import Notation
from calibrant.report.tables.shift import levels

Line = dict[str, object]
DIGITS_OF_A_PLOT = 5
OF_A_FEW_CLASSES = ("samples", "precision", "auroc", "aupr")
# These metrics have a file of their own.
BY_DETECTOR = re.compile(r"ood\.(?P<ood>[^.]+)\.scores\.(?P<score>[^.]+)\.(?P<metric>\w+)")


def table_files(evaluation: Evaluation) -> dict[str, str]:
    """The text of each CSV file in results/tables, by its name."""
    rows, selection = evaluation.rows, evaluation.selection
    # Every row has the same metrics, but for those of detectors.
    metrics = [name for name in rows[0].mean if not BY_DETECTOR.fullmatch(name)] if rows else []
    comparisons = [
        *evaluation.comparisons,
        *evaluation.shift_comparisons,
        *evaluation.detector_comparisons,
        *evaluation.detector_pairs,
    ]
    tables = {
        "results.csv": [_row_line(row, metrics) for row in evaluation.rows_and_constant],
        "seeds.csv": list(_seed_lines(rows, metrics)),
        "ood_scores.csv": list(_detector_lines(rows)),
        "comparisons.csv": [vars(each) for each in comparisons],
        "classes.csv": list(_class_lines(rows, evaluation.class_names)),
        "selection.csv": _selection_lines(selection) if selection else [],
    }
    if rows and evaluation.shifts:
        tables["shift.csv"] = list(_shift_lines(rows, evaluation.shifts))
    return {name: csv_text(lines) for name, lines in tables.items()}


def plot_files(evaluation: Evaluation) -> dict[str, str]:
    """The series of `dvc plots`. Each file holds every method, so that one panel overlays them."""
    shown, verdict = Notation(evaluation), evaluation.verdict
    candidates = [row for row in evaluation.rows if not verdict or row.name in verdict.standings()]
    reliability: dict[str, list[Any]] = {
        "method": [],
        "confidence": [],
        "accuracy": [],
        "samples": [],
    }
    for row in candidates:
        reliability["method"] += [shown.plain(row.plain_name)] * len(row.reliability.samples)
        for key in ("confidence", "accuracy", "samples"):
            reliability[key] += getattr(row.reliability, key)
    training: dict[str, list[Any]] = defaultdict(list, method=[], epoch=[], validation_nll=[])
    for row in evaluation.rows:
        if row.training:
            epochs = len(row.training["validation_nll"].mean)
            training["method"] += [shown.plain(row.plain_name)] * epochs
            training["epoch"] += range(1, epochs + 1)
            for name, curve in row.training.items():
                training[name] += curve.mean
    files = {"reliability.csv": reliability, "training.csv": training}
    return {name: csv_of_columns(columns, DIGITS_OF_A_PLOT) for name, columns in files.items()}


def _row_line(row: Row, metrics: Iterable[str]) -> Line:
    keys = ("run", "coefficient", "baseline", "diverged_seeds", "collapsed_seeds")
    line = {"row": row.name, **{key: getattr(row, key) for key in keys}, "seeds": len(row.seeds)}
    line |= _with_std(row, {name: name for name in metrics})
    for name, (low, high) in row.intervals.items():
        line |= {f"{name}_low": low, f"{name}_high": high}
    return line


def _seed_lines(rows: list[Row], metrics: list[str]) -> Iterator[Line]:
    for row in rows:
        for seed, measured in row.by_seed.items():
            values = {name: measured[name] for name in metrics}
            yield {"row": row.name, "run": row.run, "seed": seed, **values}


def _class_lines(rows: list[Row], class_names: list[str]) -> Iterator[Line]:
    for row in rows:
        for index, name in enumerate(class_names):
            values = {key: column[index] for key, column in vars(row.by_class).items()}
            if row.class_results:
                result = row.class_results[index]
                values |= {key: getattr(result, key) for key in OF_A_FEW_CLASSES}
            yield {"row": row.name, "class": name, **values}


def _detector_lines(rows: list[Row]) -> Iterator[Line]:
    for row in rows:
        columns: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for name in row.mean:
            if match := BY_DETECTOR.fullmatch(name):
                columns[match["ood"], match["score"]][match["metric"]] = name
        for (ood, score), metrics in columns.items():
            yield {"row": row.name, "ood": ood, "score": score, **_with_std(row, metrics)}


def _shift_lines(rows: list[Row], shifts: dict[str, list[int]]) -> Iterator[Line]:
    for row in rows:
        for name, severities in shifts.items():
            for severity in levels(severities).values():
                metrics = {each: shift_metric(name, each, severity) for each in SHIFT_METRICS}
                values = _with_std(row, metrics)
                yield {"row": row.name, "shift": name, "severity": severity, **values}


def _selection_lines(selection: Selection) -> list[Line]:
    return [
        {
            "row": name,
            "run": candidate.name,
            "coefficient": candidate.coefficient,
            "seeds": len(candidate.seeds),
            f"validation_{selection.metric}": candidate.value,
            "selected": candidate.name == choice.winner,
            # Rows compete by this. A calibrator is measured on folds that it did not see.
            f"cross_fitted_{selection.metric}": (
                choice.validation.get(selection.metric) if candidate.name == choice.winner else None
            ),
        }
        for name, choice in selection.rows.items()
        for candidate in choice.candidates
    ]


def _with_std(row: Row, metrics: dict[str, str]) -> Line:
    """The mean and the standard deviation of some metrics. `metrics` has each column's metric."""
    line: Line = {}
    for column, name in metrics.items():
        line |= {column: row.mean[name], f"{column}_std": row.std[name]}
    return line


def csv_text(lines: list[Line]) -> str:
    """Writes the lines as CSV, with the first line's columns."""
    header = list(lines[0]) if lines else ["row"]
    return csv_of_columns({name: [line.get(name) for line in lines] for name in header})


def csv_of_columns(
    columns: dict[str, list[Any]], digits: int = 10, with_header: bool = True
) -> str:
    """Writes the columns as CSV. A spreadsheet runs no cell as a formula."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if with_header:
        writer.writerow(columns)
    writer.writerows(zip(*(_cells(values, digits) for values in columns.values()), strict=True))
    return text.getvalue()


def _cells(values: list[Any], digits: int) -> list[Any]:
    # Most columns repeat a few texts, and each of those is looked at once.
    texts = {value: as_inert_text(value) for value in set(values) if isinstance(value, str)}
    form = f".{digits}g"
    return [
        format(each, form) if isinstance(each, float) else texts.get(each, each) for each in values
    ]
