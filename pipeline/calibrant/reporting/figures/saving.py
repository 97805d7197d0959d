"""Drawing every figure, into files whose bytes depend on the results alone."""

import gc
import math
import multiprocessing
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg

from calibrant.analysis.results import Evaluation
from calibrant.reporting.figures import (
    classes,
    entropy,
    heat_map,
    reliability,
    risk_coverage,
    style,
    sweep,
    training,
)
from calibrant.runtime.processes import usable_cores

FIGURES = {
    "reliability": reliability.draw,
    "entropy": entropy.draw,
    "training": training.draw,
    "risk-coverage": risk_coverage.draw,
    "classes": classes.draw,
}
# These have a panel for each row. More rows go on in NAME-2, and so on, which bounds the memory.
PANELLED = ("reliability", "entropy", "uncertainty")
ROWS_A_PAGE = 18
MOST_PROCESSES = 4
LAYOUT_DPI = 100
UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def save_figures(
    evaluation: Evaluation, folder: Path, formats: list[str], dpi: int, listed: dict[str, list[str]]
) -> None:
    """`listed` has the looks of the methods that have their own."""
    looks = style.looks((row.method for row in evaluation.rows), listed)
    figures: dict[str, Callable[..., Any]] = dict(FIGURES)
    # Saved predictions come without their training, and may hold the top label alone.
    for name in ("entropy", "training"):
        if not any(getattr(row, name) for row in evaluation.rows):
            del figures[name]
    if evaluation.plane:
        figures["uncertainty"] = heat_map.draw
    pages = math.ceil(len(evaluation.plain_rows) / ROWS_A_PAGE)
    for name in [each for each in PANELLED if each in figures]:
        draw = figures[name]
        for page in range(pages):
            figures[f"{name}-{page + 1}" if page else name] = partial(_draw_page, draw, page, pages)
    for key in evaluation.sweeps:
        figures[f"sweep-{key}"] = partial(sweep.draw_metrics, key=key)
        figures[f"sweep-{key}-norm"] = partial(sweep.draw_norms, key=key)
    save = partial(_save, evaluation, looks, folder, formats, dpi)
    # Laying out a figure is slow, and all in Python, so each gets a process where there are cores.
    workers = min(len(figures), usable_cores(), MOST_PROCESSES)
    if workers < 2 or sys.platform != "linux" or threading.active_count() > 1:
        list(map(save, figures.items()))
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        list(pool.map(save, figures.items()))


def _draw_page(
    draw: Callable[..., Any],
    page: int,
    pages: int,
    evaluation: Evaluation,
    looks: dict[str, style.Look],
) -> Any:
    """The pages share the rows evenly, so that none has a lone panel."""
    groups = style.with_twins(evaluation)
    own = [rows for at, rows in enumerate(groups) if at * pages // len(groups) == page]
    return draw(replace(evaluation, rows=[row for rows in own for row in rows]), looks)


def _save(
    evaluation: Evaluation,
    looks: dict[str, style.Look],
    folder: Path,
    formats: list[str],
    dpi: int,
    named: tuple[str, Callable[..., Any]],
) -> None:
    name, draw = named
    # The figure before this one is full of cycles, and would keep its canvas.
    gc.collect()
    # From the defaults, so that a user's matplotlibrc changes nothing, and is not changed.
    with matplotlib.style.context(["default", style.RC]):
        figure = draw(evaluation, looks)
        # Laid out once. Otherwise each format lays it out again, and draws it twice.
        figure.set_dpi(LAYOUT_DPI)
        FigureCanvasAgg(figure)
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)
        for suffix in formats:
            figure.savefig(folder / f"{name}.{suffix}", dpi=dpi, metadata=UNDATED.get(suffix))
