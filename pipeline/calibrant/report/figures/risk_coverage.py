"""Plots the error rate that remains when a model answers only where it is most confident."""

from matplotlib.figure import Figure

from calibrant.analysis.results import Evaluation
from calibrant.report.figures import style
from calibrant.report.figures.looks import Looks
from calibrant.report.notation import Notation


def draw(evaluation: Evaluation, looks: Looks) -> Figure:
    rows, shown = evaluation.rows, Notation(evaluation)
    figure = Figure(figsize=(6.4, max(2.8, 0.6 + 0.17 * len(rows))), layout="constrained")
    axes = figure.subplots()
    for index, row in enumerate(rows):
        coverage, risk = zip(*row.risk_by_coverage, strict=True)
        label = f"{style.legend_title(row, shown)} ({shown.number('aurc', row.mean['aurc'])})"
        axes.plot(
            coverage,
            risk,
            markevery=(index % 10, 10),
            label=label,
            ls=style.dashes(evaluation)[row.calibrator],
            **style.marks(row, looks),
        )
    style.label_share(axes.xaxis, "Coverage: share of samples answered", shown)
    style.label_metric(axes.yaxis, "aurc", shown, "Risk: error rate among them")
    axes.set(xlim=(0, 1), ylim=(0, None))
    figure.legend(
        loc="outside right upper", title=f"Model and {shown.title('aurc')}", alignment="left"
    )
    return figure
