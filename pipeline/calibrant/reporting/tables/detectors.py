"""The OOD detectors of `evaluate.detectors`, ranked on each OOD set."""

from calibrant.analysis.results import Evaluation
from calibrant.reporting.tables.table import Table, metric


def detector_tables(evaluation: Evaluation) -> list[Table]:
    return [_ranking(evaluation, name) for name in evaluation.ood]


def _ranking(evaluation: Evaluation, ood: str) -> Table:
    prefix, lines = f"ood.{ood}.scores.", []
    # A calibrator hardly changes a ranking, so its row is here only if it chose another run.
    first = {(row.plain_name, row.run): row for row in reversed(evaluation.rows)}
    for row in (row for row in evaluation.rows if first[row.plain_name, row.run] is row):
        own = (name for name in row.detector_intervals if name.startswith(prefix))
        for name in sorted(own, key=lambda name: -row.value(name)):
            detector = name.removeprefix(prefix).removesuffix(".auroc")
            low, high = row.detector_intervals[name]
            lines.append(
                [
                    row.name,
                    detector + " (default)" * (detector == row.ood_score),
                    f"{row.value(name):.3f} [{low:.3f}, {high:.3f}]",
                    metric(f"{prefix}{detector}.fpr95")(row),
                ]
            )
    return Table(
        f"detectors-{ood}",
        f"Detectors ranked on the OOD set {ood}",
        ["Row", "Detector", "AUROC ↑, 95% interval", "FPR95 ↓"],
        lines,
        "The other tables use each row's default, which is fixed beforehand. The best detector on "
        "this set need not be the best on another.",
        labels=2,
    )
