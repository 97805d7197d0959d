"""Draws the course of a log: each promise's error rate, the statuses and the predicted classes."""

import io
import textwrap
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from calibrant.export.monitoring.judging import Monitored, Watching
from calibrant.export.monitoring.wording import STATUS_WORDS
from calibrant.io.storage.top_labels import OUTCOMES
from calibrant.posthoc.decisions import STATUSES
from calibrant.report.figures import style
from calibrant.report.figures.fonts import drawable
from calibrant.report.figures.looks import COLOURS, MARKERS
from calibrant.report.notation import one_line

MOST_PROMISES = 4
FEWEST_CASES = 50  # in a point. Stretches are joined until they hold so many.
TICKS = 6
DPI = 150
ALARM = "#D55E00"


def course_as_png(found: Monitored, watching: Watching) -> bytes:
    made, course = watching.made, watching.course
    marked = course.starts[:: max(1, len(course.starts) // TICKS)]
    ticks = [each.time or f"row {each.row:,}" for each in marked]
    texts = [*made.classes, *ticks, *(each.promise for each in found.promises)]
    shown, fonts = drawable([one_line(each) for each in texts])
    with matplotlib.style.context(["default", style.RC, {"font.family": fonts}]):
        figure = _draw(found, watching, dict(zip(texts, shown, strict=True)), ticks)
        figure.savefig(content := io.BytesIO(), format="png", dpi=DPI)
    return content.getvalue()


def _draw(found: Monitored, watching: Watching, shown: dict[str, str], ticks: list[str]) -> Figure:
    made, course = watching.made, watching.course
    counts = course.counts[: len(course.starts)]
    sizes = counts[:, : len(STATUSES)].sum(axis=1)
    of_classes, of_promises = len(STATUSES), len(STATUSES) + len(watching.drawn_classes)
    judged = [at for at, each in enumerate(found.promises) if each.rate is not None]
    judged = sorted(judged, key=lambda at: not found.promises[at].broken)[:MOST_PROMISES]
    has_classes = len(watching.drawn_classes) > 0 and tuple(made.classes) != OUTCOMES
    count = len(judged) + 1 + has_classes
    figure = Figure(figsize=(8, 0.4 + 1.8 * count), layout="constrained")
    panels = iter(figure.subplots(count, sharex=True, squeeze=False)[:, 0])

    for at in judged:
        axes, state = next(panels), found.promises[at]
        cases, errors = counts[:, of_promises + 2 * at], counts[:, of_promises + 2 * at + 1]
        _plot_share(axes, errors, cases, sizes, 1, "went wrong")
        axes.axhline(state.allowed, color=style.GREY, ls="--", label="allowed")
        if state.broken:
            alarm = watching.promises[at].watch.alarms[0]
            axes.axvline(alarm.position, color=ALARM, label="shown to be broken")
        _finish(axes, textwrap.shorten(shown[state.promise], 110, placeholder="…"))
    axes = next(panels)
    for at, status in enumerate(STATUS_WORDS):
        usual = made.usual.statuses[status] if made.usual else None
        if counts[:, at].any() or usual:
            _plot_share(axes, counts[:, at], sizes, sizes, at + 1, STATUS_WORDS[status], usual)
    _finish(axes, "Statuses" + ", with the usual shares dotted" * bool(made.usual))
    if has_classes and made.usual:
        axes = next(panels)
        for at, label in enumerate(watching.drawn_classes):
            name, usual = shown[made.classes[label]][:30], made.usual.predicted[label]
            _plot_share(axes, counts[:, of_classes + at], sizes, sizes, at + 1, f" {name}", usual)
        _finish(axes, "Predicted classes, with the usual shares dotted")
    step = max(1, len(course.starts) // TICKS) * course.length
    axes.set_xticks(step * np.arange(len(ticks)), [shown[each][:20] for each in ticks])
    if max(map(len, ticks)) > len("2008-05-13"):
        axes.tick_params(axis="x", labelrotation=20)
    axes.set(xlabel="The inputs, in their order", xlim=(0, course.rows))
    return figure


def _plot_share(
    axes: Any,
    events: NDArray[Any],
    cases: NDArray[Any],
    sizes: NDArray[Any],
    look: int,
    label: str,
    usual: float | None = None,
) -> None:
    """All three arrays count by stretch, and `sizes` has each stretch's rows."""
    points = np.minimum(
        (np.cumsum(cases) - cases) // FEWEST_CASES, max(0, cases.sum() // FEWEST_CASES - 1)
    )
    middles = np.cumsum(sizes) - sizes / 2
    total, hits, places = (np.bincount(points, each) for each in (cases, events, cases * middles))
    filled = total > 0
    x, y = places[filled] / total[filled], hits[filled] / total[filled]
    axes.plot(x, y, color=COLOURS[look], marker=MARKERS[look], ms=2.5, label=label, clip_on=False)
    if usual is not None:
        axes.axhline(usual, color=COLOURS[look], ls=":", lw=1)


def _finish(axes: Any, title: str) -> None:
    axes.set_title(title, loc="left")
    axes.set_ylim(0, min(1, axes.get_ylim()[1]))
    axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:.3g}%")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
