"""Reliability diagrams: accuracy against confidence, above the samples in each bin."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from calibrant.reporting.figures import style

# Below this many samples a seed, a bin's accuracy is mostly noise.
FEW_SAMPLES = 10


def draw(evaluation: dict[str, Any], looks: dict[str, style.Look]) -> Figure:
    pairs = style.row_pairs(evaluation)
    figure, stacks = style.panel_columns(len(pairs), heights=[2.6, 1], inches=2.6)
    for (plain, scaled), (diagram, counts) in zip(pairs, stacks, strict=True):
        look = looks[plain["method"]]
        diagram.plot([0, 1], [0, 1], color="#BBBBBB", linewidth=0.8, zorder=0)
        for row in filter(None, (plain, scaled)):
            _draw_row(diagram, counts, row, look)
        lines = [f"ECE {plain['mean']['ece']:.3f}"]
        if scaled:
            lines.append(f"{scaled['mean']['ece']:.3f} {style.scaled_label(plain, scaled)}")
        diagram.set_title(style.title(plain), pad=13)
        diagram.text(
            0.5, 1.02, ", ".join(lines), ha="center", fontsize=6.5, transform=diagram.transAxes
        )
        diagram.set(xlim=(0, 1.02), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        counts.set_xlabel("Confidence")
        style.label_left(diagram, "Accuracy")
        style.label_left(counts, "Samples")
    most = max(
        max(row["reliability"]["counts"]) / len(row["by_seed"]) for row in evaluation["rows"]
    )
    _scale_counts(stacks[0][1], most)
    grey: dict[str, Any] = {"color": style.GREY, "marker": "o"}
    style.legend_below(
        figure,
        [
            Line2D([], [], label="as trained", **grey),
            *[Line2D([], [], label="temperature-scaled", ls="--", mfc="white", **grey)]
            * bool(scaled),
            Line2D([], [], label="95% interval", color=style.GREY, marker="|", ms=9, ls=""),
            Line2D([], [], label=f"under {FEW_SAMPLES} samples", ls="", ms=2, alpha=0.45, **grey),
        ],
    )
    return figure


def _draw_row(diagram: Any, counts: Any, row: dict[str, Any], look: style.Look) -> None:
    bins = {key: np.array(values) for key, values in row["reliability"].items()}
    enough = bins["samples"] >= FEW_SAMPLES * len(row["by_seed"])
    dashes = "--" if row["scaled"] else "-"
    marks = {
        "color": look.colour,
        "marker": look.marker,
        "markerfacecolor": "white" if row["scaled"] else look.colour,
        "markeredgewidth": 0.8,
    }
    # The line breaks at a thin bin.
    accuracy = np.where(enough, bins["accuracy"], np.nan)
    diagram.plot(bins["confidence"], accuracy, linestyle=dashes, **marks)
    diagram.plot(
        bins["confidence"][~enough], bins["accuracy"][~enough], ls="", ms=2, alpha=0.45, **marks
    )
    diagram.vlines(bins["confidence"], bins["low"], bins["high"], look.colour, lw=0.6, alpha=0.5)
    samples = bins["counts"] / len(row["by_seed"])
    edges = np.linspace(0, 1, len(samples) + 1)
    if row["scaled"]:
        counts.stairs(samples, edges, color=look.colour, linestyle=dashes, linewidth=0.8)
    else:
        counts.stairs(samples, edges, color=look.colour, fill=True, alpha=0.4)


def _scale_counts(axes: Any, most: float) -> None:
    """Logarithmic, so that a bin of three samples can be told from an empty one."""
    axes.set(yscale="log", ylim=(0.3, 2 * most))
    ticks = [10**power for power in range(math.floor(math.log10(2 * most)) + 1)]
    ticks = ticks[::2] if len(ticks) > 4 else ticks
    axes.set_yticks(ticks, [f"{count:,}" for count in ticks])
    axes.set_yticks([], minor=True)
