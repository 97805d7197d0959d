"""What all figures share: type, layout, and one colour and marker a method."""

import math
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colour-blind safe palette, then Paul Tol's muted one.
OWN_COLOURS = {
    "vanilla": "#333333",
    "l1": "#0072B2",
    "l2": "#E69F00",
    "sw1": "#009E73",
    "per": "#D55E00",
}
SPARE_COLOURS = ("#CC79A7", "#56B4E9", "#332288", "#999933", "#882255", "#44AA99", "#AA4499")
MARKERS = "osD^vPX<>p*h"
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


def looks(methods: Iterable[str]) -> dict[str, Look]:
    """A method without a colour of its own gets one by its name, so it keeps it between studies.

    When the colours run out, they come again with other markers.
    """
    palette = [*OWN_COLOURS.values(), *SPARE_COLOURS]
    found = {name: Look(palette[slot], MARKERS[slot]) for slot, name in enumerate(OWN_COLOURS)}
    for name in sorted(set(methods) - set(found)):
        first = zlib.crc32(name.encode())
        order = [
            len(OWN_COLOURS) + (first + step) % len(SPARE_COLOURS)
            for step in range(len(SPARE_COLOURS))
        ]
        choices = [
            Look(palette[slot], MARKERS[slot - turn])
            for turn in range(len(MARKERS))
            for slot in order
        ]
        found[name] = next((each for each in choices if each not in found.values()), choices[0])
    return found


def row_marks(rows: list[dict[str, Any]], looks: dict[str, Look]) -> Iterator[dict[str, Any]]:
    """Rows of one method keep its colour, and differ in their markers."""
    drawn: Counter[str] = Counter()
    for row in rows:
        look = looks[row["method"]]
        position = MARKERS.index(look.marker) + drawn[row["method"]]
        drawn[row["method"]] += 1
        yield {"color": look.colour, "marker": MARKERS[position % len(MARKERS)]}


def row_pairs(evaluation: dict[str, Any]) -> list[tuple[dict[str, Any], Any]]:
    """Each row with its temperature-scaled twin. An audit without validation data has None."""
    scaled = {row["unscaled_name"]: row for row in evaluation["rows"] if row["scaled"]}
    return [(row, scaled.get(row["name"])) for row in evaluation["rows"] if not row["scaled"]]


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


def title(row: dict[str, Any]) -> str:
    """The selected run's name, an override a line, and any seeds that are missing."""
    lines = row["title"].split(",")
    if lost := row["diverged_seeds"]:
        lines.append(f"{lost} seed{'s' * (lost > 1)} diverged")
    return "\n".join(lines)


def legend_title(row: dict[str, Any]) -> str:
    return title(row).replace("\n", ", ")


def scaled_label(plain: dict[str, Any], scaled: dict[str, Any]) -> str:
    """A `+ts` row may have chosen another coefficient, and the figure must say so."""
    suffix: str = scaled["name"].removeprefix(plain["name"])
    return suffix if plain["run"] == scaled["run"] else f"{suffix} at {scaled['coefficient']:g}"
