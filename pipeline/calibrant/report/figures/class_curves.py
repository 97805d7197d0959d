"""Plots the ROC and precision-recall curves.

With two classes there is a curve for each model, for the rarer class. With a few more, there is one
for each class, of the featured model.
"""

from typing import Any

from matplotlib.figure import Figure

from calibrant.analysis.results import ClassResult, Evaluation
from calibrant.metrics.by_class import GRID
from calibrant.report.figures import style
from calibrant.report.figures.fonts import class_labels
from calibrant.report.figures.looks import COLOURS, MARKERS, Looks
from calibrant.report.notation import Notation
from calibrant.report.tables.classes import featured_row

Curve = tuple[str, ClassResult, dict[str, Any]]  # its name, its data, and the arguments of `plot`


def draw(evaluation: Evaluation, looks: Looks) -> Figure:
    featured, shown = featured_row(evaluation), Notation(evaluation)
    names, fonts = class_labels(evaluation.class_names)
    drawn: list[Curve] = []
    if len(names) == 2:
        rarer = min((1, 0), key=lambda label: featured.class_results[label].samples)
        subject = f"The class {names[rarer]}"
        # A calibrator hardly changes the order of the samples, so its curve would hide the other.
        for row in evaluation.plain_rows:
            name = style.legend_title(row, shown)
            drawn.append((name, row.class_results[rarer], style.marks(row, looks)))
    else:
        subject = style.legend_title(featured, shown)
        for at, result in enumerate(featured.class_results):
            drawn.append((names[at], result, {"color": COLOURS[at], "marker": MARKERS[at]}))

    figure = Figure(figsize=(8.0, max(2.9, 0.7 + 0.17 * len(drawn))), layout="constrained")
    roc, precision = figure.subplots(1, 2)
    roc.plot([0, 1], [0, 1], color="#BBBBBB", linewidth=0.8)
    if len(names) == 2:
        share = featured.class_results[rarer].samples / featured.test_samples
        precision.axhline(share, color="#BBBBBB", linewidth=0.8)
    lines, labels = [], []
    for at, (name, result, marks) in enumerate(each for each in drawn if each[1].roc):
        spaced = marks | {"markevery": (0.02 * (at % 10), 0.2), "clip_on": False}
        lines += roc.plot(GRID, result.roc, **spaced)
        precision.plot(GRID, result.precision_by_recall, **spaced)
        areas = (shown.number("accuracy", area) for area in (result.auroc, result.aupr))
        labels.append(f"{name} ({', '.join(areas)})")
    roc.set_title("ROC")
    style.label_share(roc.xaxis, "False-positive rate", shown)
    style.label_metric(roc.yaxis, "accuracy", shown, "Recall")
    precision.set_title("Precision and recall")
    style.label_share(precision.xaxis, "Recall", shown)
    style.label_metric(precision.yaxis, "accuracy", shown, "Precision")
    for axes in (roc, precision):
        axes.set(xlim=(0, 1), ylim=(0, 1), box_aspect=1)
    legend = figure.legend(lines, labels, loc="outside right upper", alignment="left")
    legend.set_title(f"{subject} (AUROC ↑, AUPR ↑)")
    for text in (*legend.get_texts(), legend.get_title()):
        text.set_fontfamily([*text.get_fontfamily(), *fonts])
    return figure
