"""Plots uncertainty over the plane, for a study of 2-D points (Ye, Ma and Cao, figure 1)."""

import numpy as np
from matplotlib.figure import Figure

from calibrant.analysis.results import Evaluation
from calibrant.report.figures import style
from calibrant.report.figures.looks import Looks
from calibrant.report.notation import Notation

CLASS_COLOURS = ("#D55E00", "#0072B2", "#000000", "#CC79A7")


def draw(evaluation: Evaluation, looks: Looks) -> Figure:
    rows, shown = evaluation.plain_rows, Notation(evaluation)
    plane = evaluation.plane
    assert plane is not None
    figure, stacks = style.panel_columns(len(rows), heights=[1], inches=1.6)
    points = np.array(plane.points)
    colours = [CLASS_COLOURS[label % len(CLASS_COLOURS)] for label in plane.labels]
    for row, (axes,) in zip(rows, stacks, strict=True):
        image = axes.imshow(
            row.heat_map,
            cmap="viridis_r",
            vmin=0,
            vmax=1,
            origin="lower",
            extent=plane.extent,
        )
        axes.scatter(*points.T, c=colours, s=1, linewidths=0)
        for outside in plane.ood.values():
            axes.scatter(*np.array(outside).T, c="white", s=1, linewidths=0)
        axes.set(title=style.title(row, shown), xticks=[], yticks=[])
        aurocs = [
            f"AUROC {shown.name(name)} {shown.in_words(metric, row.value(metric))}"
            for name in evaluation.ood
            if row.mean[metric := f"ood.{name}.auroc"] is not None
        ]
        axes.set_xlabel("\n".join(aurocs))
    figure.colorbar(
        image, ax=[axes for (axes,) in stacks], label="Uncertainty", shrink=0.8, pad=0.01
    )
    return figure
