"""Plots accuracy, NLL and ECE as a shift of the test data grows more severe."""

from matplotlib.figure import Figure

from calibrant.analysis.results import SHIFT_METRICS, Evaluation, shift_metric
from calibrant.report.figures import style
from calibrant.report.tables.shift import levels
from calibrant.report.tables.table import metric_title


def draw(evaluation: Evaluation, looks: dict[str, style.Look], name: str) -> Figure:
    """The upper panels have the plain rows, and the lower ones the calibrated rows."""
    shown = levels(evaluation.shifts[name])
    places = [1 if severity is None else severity for severity in shown.values()]
    lines = {"Before calibration": evaluation.plain_rows}
    calibrated = [row for row in evaluation.rows if row.calibrator]
    if calibrated:
        lines["After calibration"] = calibrated
    height = 2.1 * len(lines) + 0.3 + 0.04 * len(evaluation.rows)
    figure = Figure(figsize=(8, height), layout="constrained")
    grid = figure.subplots(len(lines), len(SHIFT_METRICS), squeeze=False, sharex=True)
    every = zip(evaluation.rows, style.row_marks(evaluation.rows, looks), strict=True)
    marks = {row.name: each for row, each in every}
    handles = {}
    for (title, rows), panels in zip(lines.items(), grid, strict=True):
        for metric, axes in zip(SHIFT_METRICS, panels, strict=True):
            for row in rows:
                values = [row.mean[shift_metric(name, metric, at)] for at in shown.values()]
                if None in values:
                    continue
                dashes, label = style.dashes(evaluation)[row.calibrator], style.legend_title(row)
                (line,) = axes.plot(places, values, ls=dashes, label=label, **marks[row.name])
                handles[row.name] = line
            axes.set_ylabel(metric_title(metric))
            axes.set_xticks(places, shown)
        panels[1].set_title(title)
    for axes in grid[-1]:
        axes.set_xlabel(f"Severity of {name}" if evaluation.shifts[name] else name)
    in_order = [handles[row.name] for row in evaluation.rows if row.name in handles]
    style.legend_below(figure, in_order, inches_an_entry=1.9)
    return figure
