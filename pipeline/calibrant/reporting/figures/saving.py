"""Drawing every figure, into files whose bytes depend on the results alone."""

import gc
import math
import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg

from calibrant.analysis.results import Evaluation
from calibrant.reporting.figures import (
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
from calibrant.reporting.figures.fonts import drawable
from calibrant.reporting.figures.reuse import EarlierFigures, keep, narrowed
from calibrant.runtime.cores import usable_cores
from calibrant.storage.whole import copy, whole

FIGURES = {
    "forest": forest.draw,
    "reliability": reliability.draw,
    "entropy": entropy.draw,
    "training": training.draw,
    "risk-coverage": risk_coverage.draw,
    "classes": classes.draw,
}
READS = {
    "forest": forest.READS,
    "entropy": entropy.READS,
    "training": training.READS,
    "risk-coverage": risk_coverage.READS,
    "classes": classes.READS,
}
# These have a panel for each row. More rows go on in NAME-2, and so on, which bounds the memory.
PANELLED = ("reliability", "entropy", "uncertainty")
ROWS_A_PAGE = 18
MOST_PROCESSES = 4
LAYOUT_DPI = 100
UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def save_figures(
    evaluation: Evaluation,
    folder: Path,
    formats: list[str],
    dpi: int,
    listed: dict[str, list[str]],
    earlier: EarlierFigures | None = None,
) -> None:
    """`listed` has the looks of the methods that have their own."""
    looks = style.looks((row.method for row in evaluation.rows), listed)
    names, fonts = drawable(evaluation.class_names)
    jobs = []
    for name, draw, shown in _figures(replace(evaluation, class_names=names)):
        place = earlier.place(name, [shown, fonts]) if earlier else None
        if place and place.is_dir():
            for file in place.iterdir():
                copy(file, folder / file.name)
        else:
            files = [folder / f"{name}.{suffix}" for suffix in formats]
            jobs.append(partial(_save, partial(draw, shown, looks), files, dpi, fonts, place))
    # Laying out a figure is slow, and all in Python, so each gets a process where there are cores.
    workers = min(len(jobs), usable_cores(), MOST_PROCESSES)
    if workers < 2 or sys.platform != "linux" or threading.active_count() > 1:
        list(map(call, jobs))
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        list(pool.map(call, jobs))


def _figures(evaluation: Evaluation) -> Iterator[tuple[str, Callable[..., Any], Evaluation]]:
    """Each one's name, what draws it, and what it shows."""
    figures = FIGURES | ({"uncertainty": heat_map.draw} if evaluation.plane else {})
    for name, draw in figures.items():
        # Saved predictions come without their training, and may hold the top label alone.
        if name in ("entropy", "training") and not any(getattr(r, name) for r in evaluation.rows):
            continue
        if name == "forest" and all(each.family != "primary" for each in evaluation.comparisons):
            continue
        shown = narrowed(evaluation, READS[name]) if name in READS else evaluation
        groups = style.with_twins(shown)
        pages = math.ceil(len(groups) / ROWS_A_PAGE) if name in PANELLED else 1
        for page in range(pages):
            # The pages share the rows evenly, so that none has a lone panel.
            own = [rows for at, rows in enumerate(groups) if at * pages // len(groups) == page]
            rows = [row for group in own for row in group]
            yield f"{name}-{page + 1}" if page else name, draw, replace(shown, rows=rows)
    for name in evaluation.shifts:
        shown = narrowed(evaluation, shift.reads(evaluation, name))
        shown = replace(shown, shifts={name: evaluation.shifts[name]})
        yield f"shift.{name}", partial(shift.draw, name=name), shown
    for key in evaluation.sweeps:
        yield f"sweep-{key}", partial(sweep.draw_metrics, key=key), evaluation
        yield f"sweep-{key}-norm", partial(sweep.draw_norms, key=key), evaluation


def _save(
    draw: Callable[[], Any], files: list[Path], dpi: int, fonts: list[str], place: Path | None
) -> None:
    # The figure before this one is full of cycles, and would keep its canvas.
    gc.collect()
    # From the defaults, so that a user's matplotlibrc changes nothing, and is not changed.
    with matplotlib.style.context(["default", style.RC | {"font.family": fonts}]):
        figure = draw()
        # Laid out once. Otherwise each format lays it out again, and draws it twice.
        figure.set_dpi(LAYOUT_DPI)
        FigureCanvasAgg(figure)
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)
        for file in files:
            with whole(file) as aside:
                kind = file.suffix[1:]
                figure.savefig(aside, format=kind, dpi=dpi, metadata=UNDATED.get(kind))
    if place:
        keep(files, place)
