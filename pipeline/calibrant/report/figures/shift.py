"""Plots accuracy, NLL and ECE as a shift of the test data grows more severe."""

from matplotlib.figure import Figure

from calibrant.analysis.results import Evaluation, shift_metric
from calibrant.metrics.catalogue import SHIFT_METRICS
from calibrant.report.figures import style
from calibrant.report.figures.looks import Looks
from calibrant.report.notation import Notation
from calibrant.report.tables.shift import levels


def draw(evaluation: Evaluation, looks: Looks, name: str) -> Figure:
    """The upper panels have the plain rows, and the lower ones the calibrated rows."""
    severities, shown = levels(evaluation.shifts[name]), Notation(evaluation)
    places = [1 if severity is None else severity for severity in severities.values()]
    lines = {"Before calibration": evaluation.plain_rows}
    calibrated = [row for row in evaluation.rows if row.calibrator]
    if calibrated:
        lines["After calibration"] = calibrated
    height = 2.1 * len(lines) + 0.3 + 0.04 * len(evaluation.rows)
    figure = Figure(figsize=(8, height), layout="constrained")
    grid = figure.subplots(len(lines), len(SHIFT_METRICS), squeeze=False, sharex=True)
    handles = {}
    for (title, rows), panels in zip(lines.items(), grid, strict=True):
        for metric, axes in zip(SHIFT_METRICS, panels, strict=True):
            for row in rows:
                values = [row.mean[shift_metric(name, metric, at)] for at in severities.values()]
                if None in values:
                    continue
                dashes, label = (
                    style.dashes(evaluation)[row.calibrator],
                    style.legend_title(row, shown),
                )
                marks = style.marks(row, looks)
                (line,) = axes.plot(places, values, ls=dashes, label=label, **marks)
                handles[row.name] = line
            style.label_metric(axes.yaxis, metric, shown)
            axes.set_xticks(places, severities)
        panels[1].set_title(title)
    shift = shown.name(name)
    for axes in grid[-1]:
        axes.set_xlabel(f"Severity of {shift}" if evaluation.shifts[name] else shift)
    in_order = [handles[row.name] for row in evaluation.rows if row.name in handles]
    style.legend_below(figure, in_order)
    return figure
