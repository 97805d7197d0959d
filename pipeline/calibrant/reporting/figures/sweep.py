"""A sweep of one recipe setting (Joo and Chung, figures 2, 5 and 6)."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from calibrant.analysis.results import Evaluation, row_name
from calibrant.reporting.figures import style

PANELS = {"accuracy": "Accuracy", "nll": "NLL", "ece": "ECE", "ecd": "ECD"}
DASHES = ("-", "--", ":", "-.")
# From this ratio of the largest value to the smallest, the axis is logarithmic.
LOG_FROM_RATIO = 8


def draw_metrics(evaluation: Evaluation, looks: dict[str, style.Look], key: str) -> Figure:
    """Test metrics against the setting. A bar is the standard deviation over seeds."""
    rows = {row.name: row for row in evaluation.rows}
    sweep = evaluation.sweeps[key]
    figure = Figure(figsize=(9.25, 2.6), layout="constrained")
    panels = dict(zip(PANELS, figure.subplots(1, len(PANELS), sharex=True), strict=True))
    place = _axis(list(panels.values()), [v for series in sweep for v in series.values], key)
    handles, drawn, any_collapsed = [], Counter[str](), False
    cross: dict[str, Any] = {"color": "black", "marker": "x", "markersize": 7, "linestyle": ""}
    for series in sweep:
        look = looks[series.method]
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
            axes.set_ylabel(PANELS[metric])
        handles.append(Line2D([], [], label=series.label, **marks))
    if any_collapsed:
        handles.append(Line2D([], [], label="collapsed", **cross))
    style.legend_below(figure, handles, inches_an_entry=2.3)
    return figure


def draw_norms(evaluation: Evaluation, looks: dict[str, style.Look], key: str) -> Figure:
    """‖f‖₂ on validation data by epoch, against the norm that temperature scaling arrives at."""
    rows = {row.name: row for row in evaluation.rows}
    sweep = evaluation.sweeps[key]
    figure = Figure(
        figsize=(4.6 * min(len(sweep), 2), 2.6 * ((len(sweep) + 1) // 2)), layout="constrained"
    )
    for index, series in enumerate(sweep):
        axes = figure.add_subplot((len(sweep) + 1) // 2, min(len(sweep), 2), index + 1)
        colour = np.array(to_rgb(looks[series.method].colour))
        count = len(series.rows)
        for rank, (value, name) in enumerate(zip(series.values, series.rows, strict=True)):
            norms = (rows[name].training or {})["validation_logit_norm"].mean
            axes.plot(
                range(1, len(norms) + 1),
                norms,
                # The method's colour, from pale to full.
                color=tuple(1 - (1 - colour) * (0.35 + 0.65 * rank / (count - 1))),
                marker=style.MARKERS[rank % len(style.MARKERS)],
                markevery=max(1, len(norms) // 5),
                label=_text(value) + " (collapsed)" * bool(rows[name].collapsed_seeds),
            )
        # The method at the study's own recipe sets the target; failing that, the first value.
        reference = series.method if series.method in rows else series.rows[0]
        target = rows[row_name(reference, evaluation.reference)]
        if target.calibrator and target.mean["logit_norm"] is not None:
            label = target.name.replace(",", ",\n")
            axes.axhline(target.value("logit_norm"), color=style.GREY, ls="--", label=label)
        axes.set(title=series.label, xlabel="Epoch", ylabel="Logit norm ‖f‖₂", ylim=(0, None))
        style.whole_epochs(axes)
        axes.legend(title=key, loc="upper left", bbox_to_anchor=(1, 1), alignment="left")
    return figure


def _axis(panels: list[Any], values: list[Any], key: str) -> dict[Any, float]:
    """Put a tick at each value, and return where each lies. What is no number is a category."""
    distinct = list(dict.fromkeys(values))
    numeric = all(type(value) in (int, float) for value in distinct)
    wide = numeric and max(distinct) >= LOG_FROM_RATIO * min(each for each in distinct if each > 0)
    if numeric and (min(distinct) > 0 or not wide):
        place = {value: value for value in distinct}
    else:
        # Zero has no place on a logarithmic axis, so such values are evenly spaced too.
        wide = False
        place = {value: i for i, value in enumerate(sorted(distinct) if numeric else distinct)}
    labels = list(map(_text, place))
    for axes in panels:
        axes.set(xscale="log" if wide else "linear", xlabel=key)
        axes.set_xticks(list(place.values()), labels, rotation=45 * (len("".join(labels)) > 18))
        axes.set_xticks([], minor=True)
    return place


def _text(value: Any) -> str:
    """As params.yaml spells it."""
    if isinstance(value, float):
        return f"{value:g}"
    return "null" if value is None else str(value).lower()
