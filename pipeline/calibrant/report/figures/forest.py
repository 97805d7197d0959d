"""Plots each method's gain over its baseline on the primary metric, with its 95% interval."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from calibrant.analysis.results import METRIC_NAMES, Evaluation, gain
from calibrant.report.figures import style


def draw(evaluation: Evaluation, looks: dict[str, style.Look]) -> Figure:
    verdict = evaluation.verdict
    assert verdict is not None
    primary = [each for each in evaluation.comparisons if each.family == "primary"]
    baselines = list(dict.fromkeys(each.against for each in primary))
    primary.sort(key=lambda each: -gain(each.metric, each.difference))
    height = 1.0 + 0.22 * (len(primary) + len(baselines))
    figure = Figure(figsize=(4.4, height), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="#999999", linewidth=0.8, zorder=0)
    if verdict.margin:
        axes.axvspan(0, verdict.margin, color="#EEEEEE", zorder=-1)

    # From the top: each baseline as a heading, and under it the rows that are compared with it.
    lines: list[tuple[str, bool]] = []  # a row's name, and whether the line is a heading
    for baseline in baselines:
        lines.append((baseline, True))
        for each in primary:
            if each.against != baseline:
                continue
            y, colour = len(lines), looks[evaluation.row(each.row).method].colour
            ends = [gain(each.metric, each.low), gain(each.metric, each.high)]
            axes.plot(ends, [y, y], color=colour, linewidth=1.6)
            fill = "white" if each.verdict == "cannot tell" else colour
            axes.plot(gain(each.metric, each.difference), y, "o", c=colour, mfc=fill, ms=6)
            lines.append((each.row, False))
    texts = [f"against {name}" if is_heading else name for name, is_heading in lines]
    axes.set_yticks(range(len(lines)), texts)
    for label, (name, is_heading) in zip(axes.get_yticklabels(), lines, strict=True):
        label.set_fontweight("bold" if name == verdict.recommended else "normal")
        if is_heading:
            label.set(color=style.GREY, fontstyle="italic")

    metric = METRIC_NAMES.get(verdict.metric, verdict.metric)
    axes.set_xlabel(f"Gain in {metric} (right is better), 95% interval")
    axes.set_ylim(len(lines) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.tick_params(left=False)
    axes.spines.left.set_visible(False)
    fills = {"a real difference": style.GREY, "open, given the number of tests": "white"}
    handles = [
        Line2D([], [], color=style.GREY, marker="o", ms=6, mfc=fill, ls="", label=label)
        for label, fill in fills.items()
    ]
    style.legend_below(figure, handles)
    return figure
