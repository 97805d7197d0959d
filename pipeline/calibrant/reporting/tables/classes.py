"""Calibration by predicted class. Class names are the user's text, and may hold anything."""

from typing import Any

from calibrant.reporting.tables.table import Table

MOST_SHOWN = 15


def one_line(name: str) -> str:
    return "".join(character if character.isprintable() else " " for character in name)


def worst_classes(evaluation: dict[str, Any]) -> list[int]:
    """In the first row. The gap is weighed by its samples, or rare classes would win by noise."""
    first = evaluation["rows"][0]["by_class"]
    predicted = [index for index, gap in enumerate(first["gap"]) if gap is not None]
    predicted.sort(key=lambda index: -abs(first["gap"][index]) * first["predicted"][index])
    return predicted[:MOST_SHOWN]


def class_table(evaluation: dict[str, Any]) -> Table:
    row = evaluation["rows"][0]
    found = row["by_class"]
    lines = [
        [
            one_line(evaluation["class_names"][index]),
            f"{found['predicted'][index]:,.0f}",
            *(f"{found[key][index]:z.3f}" for key in ("confidence", "accuracy", "gap")),
        ]
        for index in worst_classes(evaluation)
    ]
    return Table(
        "classes",
        f"The classes that add most to the calibration error of {row['name']}",
        ["Predicted class", "Samples", "Confidence", "Accuracy", "Gap"],
        lines,
        "Of the test samples that a model assigns to the class, averaged over seeds.",
    )
