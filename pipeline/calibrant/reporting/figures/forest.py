"""The primary differences, each with its interval."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from calibrant.analysis.results import METRIC_NAMES, Evaluation, gain
from calibrant.reporting.figures import style

READS = ("verdict",)


def draw(evaluation: Evaluation, looks: dict[str, style.Look]) -> Figure:
    verdict = evaluation.verdict
    assert verdict is not None
    shown = [each for each in evaluation.comparisons if each.family == "primary"]
    baselines = list(dict.fromkeys(each.against for each in shown))
    shown.sort(key=lambda c: (baselines.index(c.against), -gain(c.metric, c.difference)))
    figure = Figure(figsize=(4.4, 1.0 + 0.22 * (len(shown) + len(baselines))), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="#999999", linewidth=0.8, zorder=0)
    if verdict.margin:
        axes.axvspan(0, verdict.margin, color="#EEEEEE", zorder=-1)
    labels: list[str] = []
    for each in shown:
        if (heading := f"against {each.against}") not in labels:
            labels.append(heading)
        colour, is_found = (
            looks[evaluation.row(each.row).method].colour,
            each.verdict != "cannot tell",
        )
        ends = [gain(each.metric, end) for end in (each.low, each.high)]
        axes.plot(ends, [len(labels)] * 2, color=colour, linewidth=1.6)
        fill = colour if is_found else "white"
        axes.plot(gain(each.metric, each.difference), len(labels), "o", c=colour, mfc=fill, ms=6)
        labels.append(each.row)
    axes.set_yticks(range(len(labels)), labels)
    for label in axes.get_yticklabels():
        name = label.get_text().removeprefix("against ")
        label.set_fontweight("bold" if name == verdict.recommended else "normal")
        if name != label.get_text():
            label.set(color=style.GREY, fontstyle="italic")
    metric = METRIC_NAMES.get(verdict.metric, verdict.metric)
    axes.set(
        ylim=(len(labels) - 0.5, -0.5), xlabel=f"Gain in {metric} (right is better), 95% interval"
    )
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.tick_params(left=False)
    axes.spines.left.set_visible(False)
    handles = [
        Line2D([], [], color=style.GREY, marker="o", ms=6, mfc=fill, ls="", label=label)
        for label, fill in (
            ("a real difference", style.GREY),
            ("open, given the number of tests", "white"),
        )
    ]
    style.legend_below(figure, handles)
    return figure
