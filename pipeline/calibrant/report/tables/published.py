"""The table that sets a paper's own figures beside the study's."""

from typing import Any

from calibrant.analysis.results import Evaluation, Row
from calibrant.report.notation import UNDEFINED, Notation
from calibrant.report.tables.table import Table, coefficient

DECIMALS = 4  # as papers print a percentage with two
SETTING = {
    "data": "the data set",
    "train_samples": "training samples",
    "test_samples": "test samples",
    "epochs": "epochs",
    "seeds": "seeds",
}


def published_tables(evaluation: Evaluation) -> list[Table]:
    if not evaluation.published:
        return []
    shown, lines = Notation(evaluation), []
    for row in evaluation.rows:
        for metric, theirs in evaluation.published.rows.get(row.name, {}).items():
            if metric == "coefficient":
                cells = [
                    "Coefficient",
                    coefficient(row),
                    UNDEFINED,
                    f"{theirs:g}",
                    UNDEFINED,
                    UNDEFINED,
                ]
            elif theirs is not None and row.mean.get(metric) is not None:
                cells = [shown.title(metric), *_cells(row, metric, theirs, shown)]
            else:
                continue
            lines.append([shown.row(row.name), *cells])
    header = [
        "Model",
        "Metric",
        "Ours",
        "Our 95% interval",
        "Paper",
        "Difference",
        "Paper's figure",
    ]
    note = (
        f'The column "Paper" is copied from {evaluation.published.source}, and was not measured in '
        "this study. A difference is ours minus the paper's. Our interval leaves out the paper's "
        f"own uncertainty. {what_differs(evaluation)}"
    )
    return [Table("paper", "Beside the paper", header, lines, note, labels=2)]


def what_differs(evaluation: Evaluation) -> str:
    """Sentences on how the study's data, sizes, epochs and seeds compare with the paper's."""
    assert evaluation.published is not None
    theirs = evaluation.published.setting
    rows = [row for row in evaluation.rows if row.name in evaluation.published.rows]
    ours: dict[str, set[Any]] = {
        "data": {evaluation.data},
        "train_samples": {evaluation.train_samples},
        "test_samples": {row.test_samples for row in rows},
        "epochs": {row.recipe.get("epochs") for row in rows},
        "seeds": {max(len(row.seeds), 1) for row in rows},
    }
    different, same, unknown = [], [], []
    for key, words in SETTING.items():
        values = sorted(ours[key] - {None})
        if not values:
            continue
        here = f"{words} {' or '.join(map(_written, values))}"
        if theirs.get(key) is None:
            unknown.append(here)
        elif values == [theirs[key]]:
            same.append(here)
        else:
            different.append(f"{here} against the paper's {_written(theirs[key])}")
    different += [each.rstrip(". ") for each in theirs.get("differences", [])]
    groups = {
        "This study differs from the paper": different,
        "As in the paper": same,
        "With no figure of the paper's to compare, this study has": unknown,
    }
    return " ".join(f"{start}: {'; '.join(parts)}." for start, parts in groups.items() if parts)


def _written(value: int | str) -> str:
    return f"{value:,}" if isinstance(value, int) else value


def _cells(row: Row, metric: str, theirs: float, shown: Notation) -> list[str]:
    ours, interval, place = row.value(metric), UNDEFINED, UNDEFINED
    if ends := row.published_intervals.get(metric) or row.intervals.get(metric):
        interval = f"[{', '.join(shown.number(metric, end, DECIMALS) for end in ends)}]"
        place = "inside" if ends[0] <= theirs <= ends[1] else "outside"
    difference = ("+" if ours > theirs else "−") + shown.number(
        metric, abs(ours - theirs), DECIMALS
    )
    copied = f"{shown.scale(metric) * theirs:g}"
    return [shown.number(metric, ours, DECIMALS), interval, copied, difference, place]
