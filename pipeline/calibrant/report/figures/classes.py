"""Plots each row's overconfidence on the classes that add most to the calibration error."""

from typing import Any

from matplotlib.figure import Figure

from calibrant.analysis.results import Evaluation
from calibrant.report.figures import style
from calibrant.report.figures.fonts import class_labels
from calibrant.report.tables.classes import featured_row, worst_classes


def draw(evaluation: Evaluation, looks: dict[str, style.Look]) -> Figure:
    rows = evaluation.rows
    shown = worst_classes(featured_row(evaluation))
    height = 0.9 + max(0.2 * len(shown), 0.17 * len(rows), 0.8)
    figure = Figure(figsize=(7.2, height), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="#BBBBBB", linewidth=0.8, zorder=0)
    for row, marks in zip(rows, style.row_marks(rows, looks), strict=True):
        # A class that a row never predicts has no gap, and None is not drawn.
        gaps: Any = [row.by_class.gap[index] for index in shown]
        axes.plot(gaps, range(len(shown)), linestyle="", label=style.legend_title(row), **marks)
    labels, fonts = class_labels([evaluation.class_names[index] for index in shown])
    axes.set_yticks(range(len(shown)), labels, parse_math=False, fontfamily=fonts)
    axes.set(xlabel="Confidence − accuracy, where the class is predicted")
    axes.set_ylim(len(shown) - 0.5, -0.5)
    axes.grid(axis="y", color="#EEEEEE")
    figure.legend(loc="outside right upper")
    return figure
