"""Drawing every figure, into files whose bytes depend on the results alone."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.style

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

FIGURES = {
    "reliability": reliability.draw,
    "entropy": entropy.draw,
    "training": training.draw,
    "risk-coverage": risk_coverage.draw,
    "classes": classes.draw,
}
UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def save_figures(evaluation: dict[str, Any], folder: Path, formats: list[str], dpi: int) -> None:
    looks = style.looks(row["method"] for row in evaluation["rows"])
    figures: dict[str, Callable[..., Any]] = dict(FIGURES)
    # Saved predictions come without their training, and may hold the top label alone.
    for name in ("entropy", "training"):
        if not any(row[name] for row in evaluation["rows"]):
            del figures[name]
    if evaluation["plane"]:
        figures["uncertainty"] = heat_map.draw
    for key in evaluation["sweeps"]:
        figures[f"sweep-{key}"] = partial(sweep.draw_metrics, key=key)
        figures[f"sweep-{key}-norm"] = partial(sweep.draw_norms, key=key)
    # From the defaults, so that a user's matplotlibrc changes nothing, and is not changed.
    with matplotlib.style.context(["default", style.RC]):
        for name, draw in figures.items():
            figure = draw(evaluation, looks)
            for suffix in formats:
                figure.savefig(folder / f"{name}.{suffix}", dpi=dpi, metadata=UNDATED.get(suffix))
