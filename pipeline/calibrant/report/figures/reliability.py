"""Plots reliability diagrams: accuracy against confidence, above the samples in each bin."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from calibrant.analysis.results import Evaluation, Row
from calibrant.report.figures import style
from calibrant.report.figures.looks import Look, Looks
from calibrant.report.notation import Notation

# Below this many samples a seed, a bin's accuracy is mostly noise.
FEW_SAMPLES = 10


def draw(evaluation: Evaluation, looks: Looks) -> Figure:
    # A calibrated row may have chosen another coefficient, and then has a panel of its own.
    by_run = defaultdict(list)
    for row in evaluation.rows:
        by_run[row.plain_name, row.run].append(row)
    groups, dashes = list(by_run.values()), style.dashes(evaluation)
    shown = Notation(evaluation)
    # The subtitle has a line for each row's error.
    lines = max(map(len, groups))
    figure, stacks = style.panel_columns(len(groups), [2.6, 1], inches=2.5 + 0.1 * lines)
    for rows, (diagram, counts) in zip(groups, stacks, strict=True):
        diagram.plot([0, 1], [0, 1], color="#BBBBBB", linewidth=0.8, zorder=0)
        for row in rows:
            _draw_row(diagram, counts, row, looks[row.plain_name], dashes[row.calibrator])
        subtitle = "\n".join(_error(row, shown) for row in rows)
        diagram.set_title(style.title(rows[0], shown), pad=5 + 8 * lines)
        diagram.text(0.5, 1.02, subtitle, ha="center", fontsize=6.5, transform=diagram.transAxes)
        diagram.set(xlim=(0, 1.02), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        style.label_share(counts.xaxis, "Confidence", shown)
        if diagram.get_subplotspec().is_first_col():
            style.label_share(diagram.yaxis, "Accuracy", shown)
        style.label_left(counts, "Samples")
    most = max(max(row.reliability.counts) / len(row.by_seed) for row in evaluation.rows)
    _scale_counts(stacks[0][1], most)
    grey: dict[str, Any] = {"color": style.GREY, "marker": "o"}
    style.legend_below(
        figure,
        [
            Line2D([], [], label="as trained", **grey),
            *(
                Line2D([], [], label=f"+ {shown.name(name)}", ls=dashes[name], mfc="white", **grey)
                for name in evaluation.calibrators
            ),
            Line2D([], [], label="95% interval", color=style.GREY, marker="|", ms=9, ls=""),
            Line2D([], [], label=f"under {FEW_SAMPLES} samples", ls="", ms=2, alpha=0.45, **grey),
        ],
    )
    return figure


def _error(row: Row, shown: Notation) -> str:
    label = f"ECE + {shown.name(row.calibrator)}" if row.calibrator else "ECE"
    return f"{label}: {shown.in_words('ece', row.value('ece'))}"


def _draw_row(diagram: Any, counts: Any, row: Row, look: Look, dashes: Any) -> None:
    bins = {key: np.array(values) for key, values in vars(row.reliability).items()}
    enough = bins["samples"] >= FEW_SAMPLES * len(row.by_seed)
    marks = {
        "color": look.colour,
        "marker": look.marker,
        "markerfacecolor": "white" if row.calibrator else look.colour,
        "markeredgewidth": 0.8,
    }
    # The line breaks at a bin with too few samples.
    accuracy = np.where(enough, bins["accuracy"], np.nan)
    diagram.plot(bins["confidence"], accuracy, linestyle=dashes, **marks)
    diagram.plot(
        bins["confidence"][~enough], bins["accuracy"][~enough], ls="", ms=2, alpha=0.45, **marks
    )
    diagram.vlines(bins["confidence"], bins["low"], bins["high"], look.colour, lw=0.6, alpha=0.5)
    samples = bins["counts"] / len(row.by_seed)
    edges = np.linspace(0, 1, len(samples) + 1)
    if row.calibrator:
        counts.stairs(samples, edges, color=look.colour, linestyle=dashes, linewidth=0.8)
    else:
        counts.stairs(samples, edges, color=look.colour, fill=True, alpha=0.4)


def _scale_counts(axes: Any, most: float) -> None:
    """Makes the axis logarithmic, so that a bin of three samples can be told from an empty one."""
    axes.set(yscale="log", ylim=(0.3, 2 * most))
    ticks = [10**power for power in range(math.floor(math.log10(2 * most)) + 1)]
    ticks = ticks[::2] if len(ticks) > 4 else ticks
    axes.set_yticks(ticks, [f"{count:,}" for count in ticks])
    axes.set_yticks([], minor=True)
