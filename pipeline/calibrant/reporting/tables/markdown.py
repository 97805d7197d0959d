"""The results as Markdown, padded so that it also reads well in a terminal."""

import sys
from collections.abc import Callable
from typing import Any

from calibrant.reporting.tables.csv_files import flatten

Row = dict[str, Any]
Column = Callable[[Row], str]
UNDEFINED = "-"
# Set by `calibrant run`, which prints the summary itself, so that the last stage does not.
QUIET_VARIABLE = "_CALIBRANT_PRINTS_SUMMARY"


def summary(evaluation: dict[str, Any]) -> str:
    """The short table that ends a run."""
    columns = {
        "Coefficient": _coefficient,
        "Accuracy": _metric("accuracy"),
        "NLL": _metric("nll"),
        "ECE": _metric("ece"),
        **{f"AUROC {name}": _metric("ood", name, "auroc") for name in evaluation["ood"]},
    }
    return _join([_caption(evaluation), _table(evaluation["rows"], columns), _notes(evaluation)])


def print_summary(evaluation: dict[str, Any]) -> None:
    """A terminal that has no ± must not fail the run at its last line."""
    encoding = sys.stdout.encoding or "utf-8"
    print(f"\n{summary(evaluation)}".encode(encoding, "replace").decode(encoding))


def results_page(evaluation: dict[str, Any]) -> str:
    rows = evaluation["rows"]
    calibration = {
        "Coefficient": _coefficient,
        "Temperature": _temperature,
        "Accuracy ↑": _metric("accuracy"),
        "NLL ↓": _metric("nll"),
        "Brier ↓": _metric("brier"),
        "ECE ↓": _metric("ece"),
        "MCE ↓": _metric("mce"),
        "ECD ↓": _metric("ecd"),
        "‖f‖₂": _metric("logit_norm", decimals=1),
        "Weight norm": _metric("weight_norm", decimals=1),
    }
    blocks = [
        "# Results",
        _caption(evaluation),
        _notes(evaluation),
        f"## Calibration ({evaluation['ece_bins']} bins)",
        _table(rows, calibration),
        "## Detecting misclassification, by confidence",
        _table(rows, _detection("misclassification")),
    ]
    for name in evaluation["ood"]:
        columns = {"Score": lambda row: row["ood_score"], **_detection("ood", name)}
        blocks += [f"## Detecting the OOD set `{name}`", _table(rows, columns)]
    return _join(blocks + _beside_the_paper(evaluation))


def _beside_the_paper(evaluation: dict[str, Any]) -> list[str]:
    if not evaluation["published"]:
        return []
    theirs = evaluation["published"]["rows"]
    rows = [row for row in evaluation["rows"] if row["name"] in theirs]

    def cell(figures: dict[str, Any], name: str, form: str) -> str:
        return UNDEFINED if figures.get(name) is None else format(figures[name], form)

    def ours(name: str) -> Column:
        form = "g" if name == "coefficient" else ".4f"
        return lambda row: cell({**row, **flatten(row["mean"])}, name, form)

    def the_papers(name: str) -> Column:
        return lambda row: cell(theirs[row["name"]], name, "g")

    columns: dict[str, Column] = {}
    for name in dict.fromkeys(name for row in rows for name in theirs[row["name"]]):
        columns |= {name: ours(name), f"{name}, paper": the_papers(name)}
    source = evaluation["published"]["source"]
    return [
        "## Beside the paper",
        f'Columns marked "paper" are copied from {source}. They were not measured in this study.',
        _table(rows, columns) or "The study has none of the paper's rows.",
    ]


def _caption(evaluation: dict[str, Any]) -> str:
    seeds = len(evaluation["seeds"])
    spread = f"mean ± standard deviation over {seeds} seeds" if seeds > 1 else "one seed"
    scaling = "`+ts` is after temperature scaling."
    if evaluation["temperature"] == "test_halves":
        scaling = (
            "`+ts_test` uses test data: each half of the test set is measured at the temperature "
            "fitted on the other."
        )
    return f"Test set of {evaluation['data']}, {spread}. {scaling}"


def _notes(evaluation: dict[str, Any]) -> str:
    return "\n".join(f"- {note}" for note in evaluation["notes"])


def _detection(*path: str) -> dict[str, Column]:
    return {
        "AUROC ↑": _metric(*path, "auroc"),
        "AUPR ↑": _metric(*path, "aupr"),
        "AUPR by chance": _metric(*path, "aupr_chance", spread=False),
        "FPR95 ↓": _metric(*path, "fpr95"),
        "NBAUCC ↑": _metric(*path, "nbaucc"),
    }


def _metric(*path: str, decimals: int = 3, spread: bool = True) -> Column:
    def cell(row: Row) -> str:
        mean, std = row["mean"], row["std"]
        for key in path:
            mean, std = mean[key], std[key]
        if mean is None:
            return UNDEFINED
        return f"{mean:.{decimals}f}" + (
            f" ± {std:.{decimals}f}" if spread and std is not None else ""
        )

    return cell


def _coefficient(row: Row) -> str:
    return UNDEFINED if row["coefficient"] is None else f"{row['coefficient']:g}"


def _temperature(row: Row) -> str:
    return _metric("temperature", decimals=2)(row) if row["scaled"] else UNDEFINED


def _label(row: Row) -> str:
    total = row["diverged_seeds"] + len(row["seeds"])
    faults = [
        f"{row[f'{fault}_seeds']} of {total} seeds {fault}"
        for fault in ("diverged", "collapsed")
        if row[f"{fault}_seeds"]
    ]
    return str(row["name"]) + (f" ({', '.join(faults)})" if faults else "")


def _table(rows: list[Row], columns: dict[str, Column]) -> str:
    if not rows:
        return ""
    lines = [["Row", *columns]]
    lines += [[_label(row), *(cell(row) for cell in columns.values())] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    return "\n".join(
        f"| {' | '.join([label.ljust(first), *map(str.rjust, cells, widths)])} |"
        for label, *cells in lines
    )


def _join(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
