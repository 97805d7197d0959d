"""Plots the training curves: the mean over seeds, in a band from the lowest seed to the highest."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from calibrant.analysis.results import Evaluation
from calibrant.report.figures import style
from calibrant.report.figures.looks import Looks
from calibrant.report.notation import Notation

PANELS = {
    "nll": "NLL",
    "max_log_probability": "Maximum log-probability",
    "accuracy": "Accuracy",
    "logit_norm": "Logit norm ‖f‖₂",
}
MARKERS_A_LINE = 6


def draw(evaluation: Evaluation, looks: Looks) -> Figure:
    rows = [row for row in evaluation.rows if row.training]
    shown = Notation(evaluation)
    figure = Figure(figsize=(9.25, 2.8 + 0.05 * len(rows)), layout="constrained")
    panels = dict(zip(PANELS, figure.subplots(1, len(PANELS)), strict=True))
    handles: list[Line2D] = []
    for row in rows:
        marks = style.marks(row, looks)
        look, curves = looks[row.plain_name], row.training or {}
        for name, axes in panels.items():
            validation = curves[f"validation_{name}"]
            epochs = range(1, len(validation.mean) + 1)
            every = max(1, len(epochs) // MARKERS_A_LINE)
            # Each row starts its markers at another epoch, so that they do not cover each other.
            axes.plot(epochs, validation.mean, markevery=(len(handles) % every, every), **marks)
            axes.fill_between(
                epochs, validation.low, validation.high, color=look.colour, alpha=0.15, lw=0
            )
            axes.plot(epochs, curves[f"train_{name}"].mean, ":", color=look.colour, lw=0.9)
        handles.append(Line2D([], [], label=style.legend_title(row, shown), **marks))
    for name, axes in panels.items():
        axes.set(xlabel="Epoch", ylabel=PANELS[name])
        if name in ("nll", "accuracy"):
            style.label_metric(axes.yaxis, name, shown)
        style.integer_epochs(axes)
    handles += [
        Line2D([], [], color=style.GREY, label="validation"),
        Line2D([], [], color=style.GREY, label="training", linestyle=":"),
    ]
    style.legend_below(figure, handles)
    return figure
