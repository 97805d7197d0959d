"""Plots the training curves: the mean over seeds, in a band from the lowest seed to the highest."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from calibrant.analysis.results import Evaluation
from calibrant.report.figures import style

PANELS = {
    "nll": "NLL",
    "max_log_probability": "Maximum log-probability",
    "accuracy": "Accuracy",
    "logit_norm": "Logit norm ‖f‖₂",
}
MARKERS_A_LINE = 6


def draw(evaluation: Evaluation, looks: dict[str, style.Look]) -> Figure:
    rows = [row for row in evaluation.rows if row.training]
    figure = Figure(figsize=(9.25, 2.8 + 0.05 * len(rows)), layout="constrained")
    panels = dict(zip(PANELS, figure.subplots(1, len(PANELS)), strict=True))
    handles: list[Line2D] = []
    for row, marks in zip(rows, style.row_marks(rows, looks), strict=True):
        look, curves = looks[row.method], row.training or {}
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
        handles.append(Line2D([], [], label=style.legend_title(row), **marks))
    for name, axes in panels.items():
        axes.set(xlabel="Epoch", ylabel=PANELS[name])
        style.integer_epochs(axes)
    handles += [
        Line2D([], [], color=style.GREY, label="validation"),
        Line2D([], [], color=style.GREY, label="training", linestyle=":"),
    ]
    longest = max(len(str(handle.get_label())) for handle in handles)
    style.legend_below(figure, handles, inches_an_entry=0.6 + 0.06 * longest)
    return figure
