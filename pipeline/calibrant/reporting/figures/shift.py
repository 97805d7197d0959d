"""Accuracy, NLL and ECE as a shift grows more severe."""

from matplotlib.figure import Figure

from calibrant.analysis.results import SHIFT_METRICS, Evaluation, shift_metric
from calibrant.reporting.figures import style
from calibrant.reporting.tables.shift import levels
from calibrant.reporting.tables.table import metric_title


def reads(evaluation: Evaluation, name: str) -> list[str]:
    """All that it gets of a row's measurements."""
    shown = levels(evaluation.shifts[name]).values()
    return [shift_metric(name, metric, at) for metric in SHIFT_METRICS for at in shown]


def draw(evaluation: Evaluation, looks: dict[str, style.Look], name: str) -> Figure:
    """Above, the plain rows. Below, their calibrated twins."""
    shown = levels(evaluation.shifts[name])
    places = [1 if at is None else at for at in shown.values()]
    plain = evaluation.plain_rows
    twins = [row for row in evaluation.rows if row.calibrator]
    lines = {"Before calibration": plain} | ({"After calibration": twins} if twins else {})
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
    style.legend_below(
        figure, [handles[row.name] for row in evaluation.rows if row.name in handles], 1.9
    )
    return figure
