"""Plots the density of predictive entropy for correct, wrong and OOD samples.

It follows figure 4 of Joo and Chung. The further apart the three lie, the better entropy tells them
apart.
"""

import math
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator

from calibrant.analysis.results import Entropies, Evaluation
from calibrant.report.figures import style
from calibrant.report.figures.looks import Looks
from calibrant.report.notation import Notation

# Colour is taken by the method, so the groups differ in fill and dashes.
WRONG_DASHES = (0, (1, 1))
OOD_DASHES = ("-", (0, (4, 1.5)), (0, (5, 1, 1, 1)), (0, (5, 1, 1, 1, 1, 1)), (0, (2, 3)))
FULL_BIN = 25  # samples; bins are merged until they hold so many on average
FEWEST_BINS = 10
DENSITY_TICKS = (0, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32)


def draw(evaluation: Evaluation, looks: Looks) -> Figure:
    groups, shown = style.rows_by_plain_name(evaluation), Notation(evaluation)
    highest = math.log(len(evaluation.class_names))
    dashes: dict[str, Any] = dict(zip(evaluation.ood, cycle(OOD_DASHES)))
    # Each calibrator has its own line of panels, with a gap where a method cannot take it.
    places = {
        name: at for at, name in enumerate(dict.fromkeys(r.calibrator for r in evaluation.rows))
    }
    panels = len(places)
    figure, stacks = style.panel_columns(len(groups), heights=[1] * panels, inches=1.5 * panels)
    peak = 0.0
    for rows, stack in zip(groups, stacks, strict=True):
        for axes in stack:
            style.label_left(axes, "Density (root scale)")
        for row in rows:
            assert row.entropy is not None
            axes, colour = stack[places[row.calibrator]], looks[row.plain_name].colour
            peak = max(peak, _draw_row(axes, row.entropy, highest, colour, dashes))
            if row.calibrator:
                axes.set_title(style.calibrated_title(rows[0], row, shown), fontsize=8)
        stack[0].set_title(style.title(rows[0], shown))
        for name in places.keys() - {row.calibrator for row in rows}:
            axes, words = stack[places[name]], f"no + {shown.name(str(name))}"
            axes.text(0.5, 0.5, words, ha="center", color=style.GREY, transform=axes.transAxes)
        stack[-1].set(xlabel="Entropy (nats)", xlim=(0, highest))
    for axes in stacks[0]:
        # Confident models pile their samples into the first bin, which would flatten the rest.
        axes.set_yscale("function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square))
        # Ticks far below the peak would overlap.
        ticks = [tick for tick in DENSITY_TICKS if tick == 0 or tick >= peak / 16]
        axes.yaxis.set_major_locator(FixedLocator(ticks))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set_ylim(0, 1.1 * peak)
    handles = [
        Patch(facecolor=style.GREY, alpha=0.3, label="correct"),
        Line2D([], [], color=style.GREY, linestyle=WRONG_DASHES, label="wrong"),
        *(
            Line2D([], [], color=style.GREY, ls=ls, label=f"OOD: {shown.name(name)}")
            for name, ls in dashes.items()
        ),
    ]
    style.legend_below(figure, handles)
    return figure


def _draw_row(
    axes: Any, counts: Entropies, highest: float, colour: str, dashes: dict[str, Any]
) -> float:
    """Draws the density of each group that has samples, and returns the highest value drawn."""
    groups: list[tuple[Any, Any]] = [(counts.correct, None), (counts.wrong, WRONG_DASHES)]
    groups += [(counts.ood.get(name, ()), linestyle) for name, linestyle in dashes.items()]
    peak = 0.0
    for group, linestyle in groups:
        if not sum(group):
            continue
        # A small group is drawn with wider bins, or its curve would be mostly noise.
        while (
            len(group) % 2 == 0 and len(group) > FEWEST_BINS and sum(group) < FULL_BIN * len(group)
        ):
            group = np.add(group[::2], group[1::2])
        width = highest / len(group)
        density = np.array(group) / (sum(group) * width)
        # The first and last bins are held level to the ends of the axis.
        x = np.r_[0, (np.arange(len(group)) + 0.5) * width, highest]
        y = np.pad(density, 1, mode="edge")
        if linestyle is None:
            axes.fill_between(x, y, color=colour, alpha=0.3, linewidth=0)
        else:
            axes.plot(x, y, color=colour, linestyle=linestyle, linewidth=1.0)
        peak = max(peak, density.max())
    return peak
