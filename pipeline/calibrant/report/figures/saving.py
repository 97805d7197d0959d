"""Draws every figure of an evaluation, and saves it in each format.

The files' bytes depend on the results alone, and not on the date or a user's matplotlibrc. So DVC
sees a figure change only when the results do.
"""

import gc
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from calibrant.analysis.results import Evaluation
from calibrant.io.storage.atomic import atomically
from calibrant.report.figures import (
    class_curves,
    classes,
    entropy,
    forest,
    heat_map,
    reliability,
    risk_coverage,
    shift,
    style,
    sweep,
    training,
)
from calibrant.report.figures.fonts import drawable
from calibrant.report.figures.looks import Looks, looks_of

Draw = Callable[[Evaluation, Looks], Figure]

FIGURES: dict[str, Draw] = {
    "forest": forest.draw,
    "reliability": reliability.draw,
    "entropy": entropy.draw,
    "training": training.draw,
    "risk-coverage": risk_coverage.draw,
    "classes": classes.draw,
    "class-curves": class_curves.draw,
}
# These have a panel for each row. More rows go on in NAME-2, and so on, which bounds the memory.
PANELLED = ("reliability", "entropy", "uncertainty")
ROWS_A_PAGE = 18
LAYOUT_DPI = 100
SAVING_OPTIONS: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
}


def save_figures(
    evaluation: Evaluation, folder: Path, formats: list[str], dpi: int, listed: dict[str, list[str]]
) -> None:
    """`listed` has the colour and marker of each method that methods/defaults.yaml lists."""
    looks = looks_of(evaluation.rows, listed)
    names, fonts = drawable(list(evaluation.display_names.values()))
    display_names = dict(zip(evaluation.display_names, names, strict=True))
    evaluation = replace(evaluation, display_names=display_names)
    with matplotlib.style.context(["default", style.RC, {"font.family": fonts}]):
        for name, draw, shown in _figures(evaluation):
            _save(draw(shown, looks), [folder / f"{name}.{suffix}" for suffix in formats], dpi)
            # A figure is full of reference cycles, which would keep its canvas in memory.
            gc.collect()


def _figures(evaluation: Evaluation) -> Iterator[tuple[str, Draw, Evaluation]]:
    """Yields each figure's name, the function that draws it, and the results that it shows."""
    figures = dict(FIGURES)
    if evaluation.plane:
        figures["uncertainty"] = heat_map.draw
    if not any(each.family == "primary" for each in evaluation.comparisons):
        del figures["forest"]
    if not evaluation.has_classes:
        del figures["classes"]
    has_curves = any(each.roc for row in evaluation.rows for each in row.class_results)
    if not (evaluation.has_classes and has_curves):
        del figures["class-curves"]
    # Saved predictions come without their training, and may hold the top label alone.
    if not any(row.training for row in evaluation.rows):
        del figures["training"]
    if not any(row.entropy for row in evaluation.rows):
        del figures["entropy"]

    groups = style.rows_by_plain_name(evaluation)
    for name, draw in figures.items():
        pages = math.ceil(len(groups) / ROWS_A_PAGE) if name in PANELLED else 1
        for page in range(pages):
            # The pages share the rows evenly, so that none has a lone panel.
            start, stop = (math.ceil(edge * len(groups) / pages) for edge in (page, page + 1))
            rows = [row for group in groups[start:stop] for row in group]
            page_name = f"{name}-{page + 1}" if page else name
            yield page_name, draw, replace(evaluation, rows=rows)
    for name in evaluation.shifts:
        yield f"shift.{name}", partial(shift.draw, name=name), evaluation
    for key in evaluation.sweeps:
        yield f"sweep-{key}", partial(sweep.draw_metrics, key=key), evaluation
        yield f"sweep-{key}-norm", partial(sweep.draw_norms, key=key), evaluation


def _save(figure: Any, files: list[Path], dpi: int) -> None:
    # Laid out once. Otherwise each format lays it out again, and draws it twice.
    figure.set_dpi(LAYOUT_DPI)
    FigureCanvasAgg(figure)
    figure.get_layout_engine().execute(figure)
    figure.set_layout_engine(None)
    for file in files:
        kind = file.suffix.removeprefix(".")
        with atomically(file) as temporary:
            figure.savefig(temporary, format=kind, dpi=dpi, **SAVING_OPTIONS.get(kind, {}))
