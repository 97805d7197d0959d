"""The tables by class: recall and precision, calibration, and the commonest confusions.

Class names are the user's text and may hold anything, so each format must escape these tables.
"""

from calibrant.analysis.results import Evaluation, Row
from calibrant.report.notation import Notation, one_line
from calibrant.report.tables.table import Table

MOST_SHOWN = 15


def featured_row(evaluation: Evaluation) -> Row:
    """The row whose classes and mistakes are shown: the recommended one, or else the first."""
    if evaluation.verdict and evaluation.verdict.recommended:
        return evaluation.row(evaluation.verdict.recommended)
    return evaluation.rows[0]


def worst_classes(row: Row) -> list[int]:
    """The classes with the largest gaps between confidence and accuracy.

    Each gap is weighted by its samples, or rare classes would come first through noise alone.
    """
    found = row.by_class
    shares = {
        at: abs(gap) * found.predicted[at] for at, gap in enumerate(found.gap) if gap is not None
    }
    return sorted(shares, key=lambda at: -shares[at])[:MOST_SHOWN]


def class_tables(evaluation: Evaluation) -> list[Table]:
    if not evaluation.has_classes:
        return []
    tables = [recall_table(evaluation), _gaps(evaluation), _confusions(evaluation)]
    return [table for table in tables if table.lines]


def recall_table(evaluation: Evaluation) -> Table:
    """The featured row's figures for each class. It has no lines if the classes are many."""
    shown, row, lines = Notation(evaluation), featured_row(evaluation), []
    for name, found in zip(evaluation.class_names, row.class_results, strict=False):
        shares = found.recall, found.precision, found.auroc, found.aupr
        cells = [shown.number("recall", each) for each in shares]
        lines.append([one_line(name), f"{found.samples:,}", *cells])
    return Table(
        "recall",
        f"Each class's recall and precision, for {shown.row(row.name)}",
        ["Class", "Samples", *map(shown.title, ("recall", "precision", "auroc", "aupr"))],
        lines,
        "Recall is the share of the class's samples that are predicted as it, and precision the "
        "share of such predictions that are right. AUROC and AUPR are the areas under its ROC and "
        "precision-recall curves. Guessing scores 0.5 on the first, and the class's share on the "
        "second.",
    )


def _gaps(evaluation: Evaluation) -> Table:
    shown, row = Notation(evaluation), featured_row(evaluation)
    unit = " (%)" if shown.is_percent("accuracy") else ""
    found = row.by_class
    lines = [
        [
            one_line(evaluation.class_names[index]),
            f"{found.predicted[index]:,.0f}",
            *(
                shown.number("accuracy", each[index])
                for each in (found.confidence, found.accuracy, found.gap)
            ),
        ]
        for index in worst_classes(row)
    ]
    return Table(
        "classes",
        f"The classes that add most to the calibration error of {shown.row(row.name)}",
        [
            "Predicted class",
            "Samples",
            *(each + unit for each in ("Confidence", "Accuracy", "Gap")),
        ],
        lines,
        "Of the test samples that a model assigns to the class, averaged over seeds.",
    )


def _confusions(evaluation: Evaluation) -> Table:
    row, names = featured_row(evaluation), evaluation.class_names
    lines = [
        [one_line(names[each.label]), one_line(names[each.predicted]), f"{each.samples:,.1f}"]
        for each in row.confusions
    ]
    header, note = ["True class", "Taken for", "Samples"], "Test samples, averaged over seeds."
    return Table(
        "confusions",
        f"The commonest confusions of {Notation(evaluation).row(row.name)}",
        header,
        lines,
        note,
        2,
    )
