"""Plots a sweep of one recipe setting over several values (Joo and Chung, figures 2, 5 and 6)."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from calibrant.analysis.results import Evaluation, Series, row_name
from calibrant.report.figures import style
from calibrant.report.figures.looks import MARKERS, Look, Looks
from calibrant.report.notation import Notation

PANELS = ("accuracy", "nll", "ece", "ecd")
DASHES = ("-", "--", ":", "-.")
# From this ratio of the largest value to the smallest, the axis is logarithmic.
LOG_FROM_RATIO = 8


def draw_metrics(evaluation: Evaluation, looks: Looks, key: str) -> Figure:
    """Test metrics against the setting. A bar is the standard deviation over seeds."""
    rows = {row.name: row for row in evaluation.rows}
    sweep, shown = evaluation.sweeps[key], Notation(evaluation)
    figure = Figure(figsize=(9.25, 2.6), layout="constrained")
    panels = dict(zip(PANELS, figure.subplots(1, len(PANELS), sharex=True), strict=True))
    values = [value for series in sweep for value in series.values]
    place = _set_up_x_axis(list(panels.values()), values, key)
    handles, any_collapsed = [], False
    drawn: Counter[str] = Counter()
    cross: dict[str, Any] = {"color": "black", "marker": "x", "markersize": 7, "linestyle": ""}
    for series in sweep:
        look = _look(series, looks)
        dashes = DASHES[drawn[series.method] % len(DASHES)]
        drawn[series.method] += 1
        marks: dict[str, Any] = {"color": look.colour, "marker": look.marker, "linestyle": dashes}
        points = [rows[name] for name in series.rows]
        x = np.array([place[value] for value in series.values])
        collapsed = np.array([row.collapsed_seeds > 0 for row in points])
        any_collapsed |= bool(collapsed.any())
        for metric, axes in panels.items():
            y = np.array([row.mean[metric] for row in points])
            spread = [row.std[metric] or 0 for row in points]
            axes.errorbar(x, y, spread, elinewidth=0.7, **marks)
            axes.plot(x[collapsed], y[collapsed], zorder=3, **cross)
            style.label_metric(axes.yaxis, metric, shown)
        handles.append(Line2D([], [], label=shown.plain(series.label), **marks))
    if any_collapsed:
        handles.append(Line2D([], [], label="collapsed", **cross))
    style.legend_below(figure, handles)
    return figure


def draw_norms(evaluation: Evaluation, looks: Looks, key: str) -> Figure:
    """‖f‖₂ on validation data by epoch, against the norm that temperature scaling arrives at."""
    rows = {row.name: row for row in evaluation.rows}
    sweep, shown = evaluation.sweeps[key], Notation(evaluation)
    lines, columns = (len(sweep) + 1) // 2, min(len(sweep), 2)
    figure = Figure(figsize=(4.6 * columns, 2.6 * lines), layout="constrained")
    for index, series in enumerate(sweep):
        axes = figure.add_subplot(lines, columns, index + 1)
        colour = np.array(to_rgb(_look(series, looks).colour))
        count = len(series.rows)
        for rank, (value, name) in enumerate(zip(series.values, series.rows, strict=True)):
            norms = (rows[name].training or {})["validation_logit_norm"].mean
            axes.plot(
                range(1, len(norms) + 1),
                norms,
                # The method's colour, from pale to full.
                color=tuple(1 - (1 - colour) * (0.35 + 0.65 * rank / (count - 1))),
                marker=MARKERS[rank % len(MARKERS)],
                markevery=max(1, len(norms) // 5),
                label=f"{_text(value)} (collapsed)" if rows[name].collapsed_seeds else _text(value),
            )
        # The method at the study's own recipe sets the target; failing that, the first value.
        reference = series.method if series.method in rows else series.rows[0]
        target = rows.get(row_name(reference, evaluation.reference), rows[reference])
        if target.calibrator and target.mean["logit_norm"] is not None:
            label = shown.row(target.name).replace(",", ",\n")
            axes.axhline(target.value("logit_norm"), color=style.GREY, ls="--", label=label)
        axes.set(
            title=shown.plain(series.label),
            xlabel="Epoch",
            ylabel="Logit norm ‖f‖₂",
            ylim=(0, None),
        )
        style.integer_epochs(axes)
        axes.legend(title=key, loc="upper left", bbox_to_anchor=(1, 1), alignment="left")
    return figure


def _look(series: Series, looks: Looks) -> Look:
    """That of the series' row at the study's own recipe, whose name is the shortest."""
    return looks[min(series.rows, key=len)]


def _set_up_x_axis(panels: list[Any], values: list[Any], key: str) -> dict[Any, float]:
    """Puts a tick at each value of the setting, and returns where each lies."""
    distinct = list(dict.fromkeys(values))
    is_numeric = all(type(value) in (int, float) for value in distinct)
    scale = "linear"
    place: dict[Any, float]
    if not is_numeric:
        place = {value: index for index, value in enumerate(distinct)}
    elif max(distinct) < LOG_FROM_RATIO * min(value for value in distinct if value > 0):
        place = {value: value for value in distinct}
    elif min(distinct) > 0:
        place, scale = {value: value for value in distinct}, "log"
    else:
        # Zero has no place on a logarithmic axis, so the values are evenly spaced.
        place = {value: index for index, value in enumerate(sorted(distinct))}
    labels = [_text(value) for value in place]
    is_crowded = len("".join(labels)) > 18
    for axes in panels:
        axes.set(xscale=scale, xlabel=key)
        axes.set_xticks(list(place.values()), labels, rotation=45 if is_crowded else 0)
        axes.set_xticks([], minor=True)
    return place


def _text(value: Any) -> str:
    """A setting's value as params.yaml spells it."""
    if isinstance(value, float):
        return f"{value:g}"
    return "null" if value is None else str(value).lower()
