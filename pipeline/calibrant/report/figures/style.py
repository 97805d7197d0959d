"""What all figures share: fonts, the layout of panels, and how rows and metrics are labelled."""

import math
import textwrap
from collections import defaultdict
from itertools import cycle
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from calibrant.analysis.results import Evaluation, Row
from calibrant.report.figures.looks import Looks
from calibrant.report.notation import Notation

DASHES: list[Any] = ["--", ":", "-.", (0, (6, 1)), (0, (3, 1, 1, 1, 1, 1))]
GREY = "#777777"
PANEL_INCHES = 1.75
MOST_COLUMNS = 6
LETTERS_A_TITLE_LINE = 22

RC: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # or each title's place is searched for anew at every drawing
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "text.parse_math": False,  # a name is text, whatever it holds
    "pdf.fonttype": 42,  # many publishers refuse Type 3 fonts
    "svg.hashsalt": "calibrant",
}


def marks(row: Row, looks: Looks) -> dict[str, Any]:
    """The arguments of `plot` for a row. A calibrated row's marker is hollow."""
    look = looks[row.plain_name]
    fill = "white" if row.calibrator else look.colour
    return {"color": look.colour, "marker": look.marker, "mfc": fill, "ms": look.size, "mew": 0.7}


def dashes(evaluation: Evaluation) -> dict[str | None, Any]:
    """The line style of each calibrator's rows. Plain rows, under None, are solid."""
    return {None: "-", **dict(zip(evaluation.calibrators, cycle(DASHES)))}


def rows_by_plain_name(evaluation: Evaluation) -> list[list[Row]]:
    """Groups the rows. Each group has a plain row, and then its calibrated rows."""
    groups = defaultdict(list)
    for row in evaluation.rows:
        groups[row.plain_name].append(row)
    return list(groups.values())


def panel_columns(
    count: int, heights: list[float], inches: float
) -> tuple[Figure, list[list[Any]]]:
    """Makes a figure with `count` stacks of axes, side by side, which wrap onto further lines.

    `heights` has the relative height of each axes in a stack, and `inches` is the height of a
    stack. All axes share x, and those at the same place in their stacks share y.
    """
    lines = math.ceil(count / MOST_COLUMNS)
    columns = math.ceil(count / lines)
    size = (max(columns * PANEL_INCHES + 0.5, 3.6), lines * inches + 0.6)
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(
        lines * len(heights), columns, squeeze=False, sharex=True, height_ratios=heights * lines
    )
    stacks = [
        list(grid[line * len(heights) : (line + 1) * len(heights), column])
        for line in range(lines)
        for column in range(columns)
    ]
    for stack in stacks[count:]:
        for axes in stack:
            axes.remove()
    for stack in stacks[:count]:
        stack[-1].tick_params(labelbottom=True)
        for axes, leader in zip(stack, stacks[0], strict=True):
            if axes is not leader:
                axes.sharey(leader)
            axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())
    return figure, stacks[:count]


def label_left(axes: Any, text: str) -> None:
    """Labels the y axis, in the leftmost column only."""
    if axes.get_subplotspec().is_first_col():
        axes.set_ylabel(text)


def integer_epochs(axes: Any) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def legend_below(figure: Figure, handles: list[Any]) -> None:
    """Puts as many entries side by side as the longest label leaves room for."""
    inches_an_entry = 0.6 + 0.062 * max(len(handle.get_label()) for handle in handles)
    columns = min(len(handles), max(1, int(figure.get_figwidth() / inches_an_entry)))
    figure.legend(handles=handles, loc="outside lower center", ncols=columns)


def label_metric(axis: Any, metric: str, shown: Notation, text: str | None = None) -> None:
    """Labels an axis with a metric and its arrow, in percent if the study asks for that."""
    axis.set_label_text(shown.title(metric, text))
    scale_ticks(axis, metric, shown)


def label_share(axis: Any, text: str, shown: Notation) -> None:
    """Labels an axis of a share of which neither more nor less is better."""
    axis.set_label_text(f"{text} (%)" if shown.is_percent("accuracy") else text)
    scale_ticks(axis, "accuracy", shown)


def scale_ticks(axis: Any, metric: str, shown: Notation) -> None:
    if shown.is_percent(metric):
        axis.set_major_formatter(lambda value, _: f"{100 * value:z.6g}".replace("-", "−"))


def title(row: Row, shown: Notation) -> str:
    """A panel's title: the row's name and coefficient, and any overrides and diverged seeds."""
    parts = _title_parts(row, shown)
    return "\n".join(
        textwrap.fill(part, LETTERS_A_TITLE_LINE, break_long_words=False) for part in parts
    )


def legend_title(row: Row, shown: Notation) -> str:
    name = ", ".join(_title_parts(row, shown))
    return f"{name} + {shown.name(row.calibrator)}" if row.calibrator else name


def _title_parts(row: Row, shown: Notation) -> list[str]:
    name = shown.plain(row.plain_name)
    if name == row.plain_name:
        parts = row.title.split(",")
    else:
        parts = [name if row.coefficient is None else f"{name} ({row.coefficient:g})"]
    if row.diverged_seeds:
        noun = "seeds" if row.diverged_seeds > 1 else "seed"
        parts.append(f"{row.diverged_seeds} {noun} diverged")
    return parts


def calibrated_title(plain: Row, calibrated: Row, shown: Notation) -> str:
    """Names the calibrator, and the coefficient if the calibrated row chose another one."""
    name = f"+ {shown.name(str(calibrated.calibrator))}"
    return name if calibrated.run == plain.run else f"{name} at {calibrated.coefficient:g}"
