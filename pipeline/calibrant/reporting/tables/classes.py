"""Calibration by predicted class. Class names are the user's text, and may hold anything."""

from calibrant.analysis.results import Evaluation
from calibrant.reporting.tables.table import Table

MOST_SHOWN = 15


def one_line(name: str) -> str:
    return "".join(character if character.isprintable() else " " for character in name)


def worst_classes(evaluation: Evaluation) -> list[int]:
    """In the first row. The gap is weighed by its samples, or rare classes would win by noise."""
    first = evaluation.rows[0].by_class
    shares = {
        at: abs(gap) * first.predicted[at] for at, gap in enumerate(first.gap) if gap is not None
    }
    return sorted(shares, key=lambda at: -shares[at])[:MOST_SHOWN]


def class_table(evaluation: Evaluation) -> Table:
    row = evaluation.rows[0]
    found = row.by_class
    lines = [
        [
            one_line(evaluation.class_names[index]),
            f"{found.predicted[index]:,.0f}",
            *(f"{each[index]:z.3f}" for each in (found.confidence, found.accuracy, found.gap)),
        ]
        for index in worst_classes(evaluation)
    ]
    return Table(
        "classes",
        f"The classes that add most to the calibration error of {row.name}",
        ["Predicted class", "Samples", "Confidence", "Accuracy", "Gap"],
        lines,
        "Of the test samples that a model assigns to the class, averaged over seeds.",
    )
