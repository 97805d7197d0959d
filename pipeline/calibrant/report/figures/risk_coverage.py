"""Plots the error rate that remains when a model answers only where it is most confident."""

from matplotlib.figure import Figure

from calibrant.analysis.results import Evaluation
from calibrant.report.figures import style


def draw(evaluation: Evaluation, looks: dict[str, style.Look]) -> Figure:
    rows = evaluation.rows
    figure = Figure(figsize=(6.4, max(2.8, 0.6 + 0.17 * len(rows))), layout="constrained")
    axes = figure.subplots()
    for index, (row, marks) in enumerate(zip(rows, style.row_marks(rows, looks), strict=True)):
        coverage, risk = zip(*row.risk_by_coverage, strict=True)
        label = f"{style.legend_title(row)} ({row.mean['aurc']:.3f})"
        axes.plot(
            coverage,
            risk,
            markevery=(index % 10, 10),
            label=label,
            ls=style.dashes(evaluation)[row.calibrator],
            **marks,
        )
    axes.set(xlabel="Coverage: share of samples answered", ylabel="Risk: error rate among them")
    axes.set(xlim=(0, 1), ylim=(0, None))
    figure.legend(loc="outside right upper", title="Row (AURC)", alignment="left")
    return figure
