"""Plots each method's difference from its baseline, with the range that the table gives it."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from calibrant.analysis.results import Evaluation
from calibrant.metrics.catalogue import gain
from calibrant.report.figures import style
from calibrant.report.figures.looks import Looks
from calibrant.report.notation import Notation
from calibrant.report.tables.comparisons import OPEN


def draw(evaluation: Evaluation, looks: Looks) -> Figure:
    verdict, shown = evaluation.verdict, Notation(evaluation)
    assert verdict is not None
    primary = [each for each in evaluation.comparisons if each.family == "primary"]
    baselines = list(dict.fromkeys(each.against for each in primary))
    primary.sort(key=lambda each: -gain(each.metric, each.difference))
    longest = max(len(shown.row(name)) for each in primary for name in (each.row, each.against))
    size = (4.0 + 0.06 * longest, 1.1 + 0.22 * (len(primary) + len(baselines)))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="#999999", linewidth=0.8, zorder=0)
    if verdict.margin:
        axes.axvspan(0, gain(verdict.metric, verdict.margin), color="#EEEEEE", zorder=-1)

    # From the top: each baseline as a heading, and under it the rows that are compared with it.
    lines: list[tuple[str, bool]] = []  # a row's name, and whether the line is a heading
    for baseline in baselines:
        lines.append((baseline, True))
        for each in primary:
            if each.against != baseline:
                continue
            y, look = len(lines), looks[evaluation.row(each.row).plain_name]
            axes.plot([each.low, each.high], [y, y], color=look.colour, linewidth=1.6)
            fill = "white" if each.verdict == "cannot tell" else look.colour
            axes.plot(
                each.difference, y, marker=look.marker, c=look.colour, mfc=fill, ms=2 + look.size
            )
            lines.append((each.row, False))
    texts = [("against " if is_heading else "") + shown.row(name) for name, is_heading in lines]
    axes.set_yticks(range(len(lines)), texts)
    for label, (name, is_heading) in zip(axes.get_yticklabels(), lines, strict=True):
        label.set_fontweight("bold" if name == verdict.recommended else "normal")
        if is_heading:
            label.set(color=style.GREY, fontstyle="italic")

    side = "right" if gain(verdict.metric, 1) > 0 else "left"
    axes.set_xlabel(
        f"Difference in {shown.title(verdict.metric, shown.words(verdict.metric))}\n"
        f"({side} is better; simultaneous {100 * (1 - verdict.level):g}% intervals)"
    )
    axes.set_ylim(len(lines) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    style.scale_ticks(axes.xaxis, verdict.metric, shown)
    axes.tick_params(left=False)
    axes.spines.left.set_visible(False)
    handles = [
        Line2D([], [], color=style.GREY, marker="o", ms=6, mfc=fill, ls="", label=label)
        for label, fill in {"a real difference": style.GREY, OPEN: "white"}.items()
    ]
    style.legend_below(figure, handles)
    return figure
