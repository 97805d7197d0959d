"""What all figures share: fonts, the layout of panels, and each method's colour and marker."""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from matplotlib.colors import is_color_like
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from calibrant.analysis.results import Evaluation, Row
from calibrant.errors import CalibrantError
from calibrant.report.figures.fonts import OWN_FONT

# For methods that methods/defaults.yaml does not list. All are Paul Tol's.
SPARE_COLOURS = ("#4477AA", "#EE6677", "#228833", "#CCBB44", "#66CCEE", "#AA3377", "#EE7733")
MARKERS = "osD^vPX<>p*h"
DASHES: list[Any] = ["--", ":", "-.", (0, (6, 1)), (0, (3, 1, 1, 1, 1, 1))]
GREY = "#777777"
PANEL_INCHES = 1.75
MOST_COLUMNS = 6

RC: dict[Any, Any] = {
    "font.family": OWN_FONT,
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


@dataclass(frozen=True)
class Look:
    """How one method is drawn in every figure."""

    colour: str
    marker: str


def looks(methods: Iterable[str], listed: Mapping[str, Sequence[str]]) -> dict[str, Look]:
    """Gives a colour and a marker to each method that is not `listed` with its own.

    The colour follows from the name alone, so that it is the same whatever else a study holds.
    So does the marker, unless another method of that colour has it.
    """
    found = {name: Look(*look) for name, look in listed.items()}
    for name, look in found.items():
        if not is_color_like(look.colour) or look.marker not in set(MARKERS):
            raise CalibrantError(
                f"methods/defaults.yaml: {name} needs a colour, and a marker out of {MARKERS}."
            )
    for name in sorted(set(methods) - set(found)):
        first, colour = divmod(zlib.crc32(name.encode()), len(SPARE_COLOURS))
        markers = (MARKERS[(first + step) % len(MARKERS)] for step in range(len(MARKERS)))
        choices = [Look(SPARE_COLOURS[colour], marker) for marker in markers]
        unused = [look for look in choices if look not in found.values()]
        found[name] = unused[0] if unused else choices[0]
    return found


def row_marks(rows: list[Row], looks: dict[str, Look]) -> Iterator[dict[str, Any]]:
    """Yields the arguments of `plot` for each row.

    Rows of one method keep its colour, and differ in their markers. A calibrated row's marker is
    hollow, and for the first calibrator it has the shape of the plain row's.
    """
    shapes_by_method: dict[str, list[tuple[str, int]]] = defaultdict(list)
    calibrated: Counter[str] = Counter()
    for row in rows:
        shape = row.plain_name, calibrated[row.plain_name]
        if row.calibrator:
            calibrated[row.plain_name] += 1
        look, shapes = looks[row.method], shapes_by_method[row.method]
        if shape not in shapes:
            shapes.append(shape)
        marker = MARKERS[(MARKERS.index(look.marker) + shapes.index(shape)) % len(MARKERS)]
        fill = "white" if row.calibrator else look.colour
        yield {"color": look.colour, "marker": marker, "markerfacecolor": fill}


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


def legend_below(figure: Figure, handles: list[Any], inches_an_entry: float = 1.5) -> None:
    width = figure.get_figwidth()
    columns = min(len(handles), max(1, int(width / inches_an_entry)))
    figure.legend(handles=handles, loc="outside lower center", ncols=columns)


def title(row: Row) -> str:
    """A panel's title: the run's name, with a line for each override and for diverged seeds."""
    lines = row.title.split(",")
    if row.diverged_seeds:
        noun = "seeds" if row.diverged_seeds > 1 else "seed"
        lines.append(f"{row.diverged_seeds} {noun} diverged")
    return "\n".join(lines)


def legend_title(row: Row) -> str:
    return with_calibrator(title(row).replace("\n", ", "), row)


def with_calibrator(text: str, row: Row) -> str:
    return f"{text} +{row.calibrator}" if row.calibrator else text


def calibrated_title(plain: Row, calibrated: Row) -> str:
    """Names the calibrator, and the coefficient if the calibrated row chose another one."""
    if calibrated.run == plain.run:
        return f"+{calibrated.calibrator}"
    return f"+{calibrated.calibrator} at {calibrated.coefficient:g}"
