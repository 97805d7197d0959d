"""What all figures share: type, layout, and one colour and marker a method."""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, cycle
from typing import Any

from matplotlib.colors import is_color_like
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from calibrant.analysis.results import Evaluation, Row
from calibrant.errors import CalibrantError

# For methods that methods/defaults.yaml does not list. All are Paul Tol's.
SPARE_COLOURS = ("#4477AA", "#EE6677", "#228833", "#CCBB44", "#66CCEE", "#AA3377", "#EE7733")
MARKERS = "osD^vPX<>p*h"
DASHES: list[Any] = ["--", ":", "-.", (0, (6, 1)), (0, (3, 1, 1, 1, 1, 1))]
GREY = "#777777"
PANEL_INCHES = 1.75
MOST_COLUMNS = 6

RC: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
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
    colour: str
    marker: str


def looks(methods: Iterable[str], listed: Mapping[str, Sequence[str]]) -> dict[str, Look]:
    """A colour follows from the name alone, so that it is the same whatever else a study holds.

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
        found[name] = next((each for each in choices if each not in found.values()), choices[0])
    return found


def row_marks(rows: list[Row], looks: dict[str, Look]) -> Iterator[dict[str, Any]]:
    """Rows of one method keep its colour, and differ in their markers. A twin's is hollow."""
    drawn: dict[str, list[tuple[str, int]]] = defaultdict(list)
    twins: Counter[str] = Counter()
    for row in rows:
        look, earlier = looks[row.method], drawn[row.method]
        twins[row.plain_name] += bool(row.calibrator)
        # The first twin shares its plain row's shape.
        key = row.plain_name, max(twins[row.plain_name] - 1, 0)
        earlier += [key] * (key not in earlier)
        marker = MARKERS[(MARKERS.index(look.marker) + earlier.index(key)) % len(MARKERS)]
        fill = "white" if row.calibrator else look.colour
        yield {"color": look.colour, "marker": marker, "markerfacecolor": fill}


def dashes(evaluation: Evaluation) -> dict[str | None, Any]:
    """Of each calibrator's rows."""
    return dict(zip([None, *evaluation.calibrators], chain("-", cycle(DASHES)), strict=False))


def with_twins(evaluation: Evaluation) -> list[list[Row]]:
    """Each plain row, and after it its calibrated twins."""
    groups = defaultdict(list)
    for row in evaluation.rows:
        groups[row.plain_name].append(row)
    return list(groups.values())


def panel_columns(
    count: int, heights: list[float], inches: float
) -> tuple[Figure, list[list[Any]]]:
    """For each of `count` rows of the table, a stack of axes. Stacks wrap after a few."""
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
    if axes.get_subplotspec().is_first_col():
        axes.set_ylabel(text)


def whole_epochs(axes: Any) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def legend_below(figure: Figure, handles: list[Any], inches_an_entry: float = 1.5) -> None:
    width = figure.get_figwidth()
    columns = min(len(handles), max(1, int(width / inches_an_entry)))
    figure.legend(handles=handles, loc="outside lower center", ncols=columns)


def title(row: Row) -> str:
    """The selected run's name, an override a line, and any seeds that are missing."""
    lines = row.title.split(",")
    if lost := row.diverged_seeds:
        lines.append(f"{lost} seed{'s' * (lost > 1)} diverged")
    return "\n".join(lines)


def legend_title(row: Row) -> str:
    return title(row).replace("\n", ", ") + f" +{row.calibrator}" * bool(row.calibrator)


def twin_label(plain: Row, twin: Row) -> str:
    """A calibrated row may have chosen another coefficient, and the figure must say so."""
    elsewhere = "" if plain.run == twin.run else f" at {twin.coefficient:g}"
    return f"+{twin.calibrator}{elsewhere}"
