"""Plots each row's overconfidence on the classes that add most to the calibration error."""

from typing import Any

from matplotlib.figure import Figure

from calibrant.analysis.results import Evaluation
from calibrant.report.figures import style
from calibrant.report.figures.fonts import class_labels
from calibrant.report.figures.looks import Looks
from calibrant.report.notation import Notation
from calibrant.report.tables.classes import featured_row, worst_classes


def draw(evaluation: Evaluation, looks: Looks) -> Figure:
    rows, shown = evaluation.rows, Notation(evaluation)
    worst = worst_classes(featured_row(evaluation))
    height = 0.9 + max(0.2 * len(worst), 0.17 * len(rows), 0.8)
    figure = Figure(figsize=(7.2, height), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="#BBBBBB", linewidth=0.8, zorder=0)
    for row in rows:
        # A class that a row never predicts has no gap, and None is not drawn.
        gaps: Any = [row.by_class.gap[index] for index in worst]
        label = style.legend_title(row, shown)
        axes.plot(gaps, range(len(worst)), linestyle="", label=label, **style.marks(row, looks))
    labels, fonts = class_labels([evaluation.class_names[index] for index in worst])
    axes.set_yticks(range(len(worst)), labels, parse_math=False, fontfamily=fonts)
    style.label_share(axes.xaxis, "Confidence − accuracy, where the class is predicted", shown)
    axes.set_ylim(len(worst) - 0.5, -0.5)
    axes.grid(axis="y", color="#EEEEEE")
    figure.legend(loc="outside right upper")
    return figure
