"""The tables of the detectors in `evaluate.detectors`: a ranking and comparisons on each set."""

from collections import defaultdict

from calibrant.analysis.results import BY, Evaluation, Row
from calibrant.report.notation import UNDEFINED, Notation
from calibrant.report.tables.table import Table


def detector_tables(evaluation: Evaluation) -> list[Table]:
    tables = []
    for name in evaluation.ood:
        tables += [
            _ranking(evaluation, name),
            _pairs(evaluation, name),
            _verdicts(evaluation, name),
        ]
    return tables


def _pairs(evaluation: Evaluation, ood: str) -> Table:
    shown = Notation(evaluation)
    cells: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for each in evaluation.detector_pairs:
        if each.metric == f"ood.{ood}.auroc":
            row, _, detector = each.row.rpartition(BY)
            cells[row, detector][each.against.rpartition(BY)[2]] = shown.with_interval(each)
    others = list(dict.fromkeys(other for own in cells.values() for other in own))
    return Table(
        f"detector-pairs-{ood}",
        f"Detectors against each other, on {shown.name(ood)}",
        ["Model", "Detector", *(f"minus {other}" for other in others)],
        [
            [shown.row(row), detector, *(own.get(other, UNDEFINED) for other in others)]
            for (row, detector), own in cells.items()
        ],
        "The difference in AUROC on the same models and samples, with its 95% interval. The marks "
        "have the Benjamini-Hochberg correction, so a few may be false.",
        labels=2,
    )


def _verdicts(evaluation: Evaluation, ood: str) -> Table:
    shown = Notation(evaluation)
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for each in evaluation.detector_comparisons:
        if each.metric == f"ood.{ood}.auroc":
            cells[each.row][each.against] = shown.with_interval(each)
    others = list(dict.fromkeys(other for own in cells.values() for other in own))
    return Table(
        f"verdicts-on-{ood}",
        "Each method's own score against detectors on its baseline's features, on "
        + shown.name(ood),
        ["Model", "Score", *map(shown.row, others)],
        [
            [
                shown.row(row),
                evaluation.row(row).ood_score,
                *(own.get(other, UNDEFINED) for other in others),
            ]
            for row, own in cells.items()
        ],
        "The row's AUROC minus the other's, with its 95% interval. The marks have the "
        "Benjamini-Hochberg correction, so a few may be false.",
        labels=2,
    )


def _ranking(evaluation: Evaluation, ood: str) -> Table:
    shown, prefix, lines = Notation(evaluation), f"ood.{ood}.scores.", []
    # A calibrator hardly changes a ranking, so its row is here only if it chose another run.
    first_of_each_run: dict[tuple[str, str], Row] = {}
    for row in evaluation.rows:
        first_of_each_run.setdefault((row.plain_name, row.run), row)
    for row in first_of_each_run.values():
        own = (name for name in row.detector_intervals if name.startswith(prefix))
        for name in sorted(own, key=lambda name: -row.value(name)):
            detector = name.removeprefix(prefix).removesuffix(".auroc")
            lines.append(
                [
                    shown.row(row.name),
                    f"{detector} (default)" if detector == row.ood_score else detector,
                    shown.mean_with_interval(name)(row),
                    shown.mean(f"{prefix}{detector}.fpr95")(row),
                ]
            )
    return Table(
        f"detectors-{ood}",
        f"Detectors ranked on the OOD set {shown.name(ood)}",
        ["Model", "Detector", f"{shown.title('auroc')}, 95% interval", shown.title("fpr95")],
        lines,
        "The other tables use each row's default, which is fixed beforehand. The best detector on "
        "this set need not be the best on another.",
        labels=2,
    )
