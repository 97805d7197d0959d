"""The results as CSV: tables for spreadsheets, and series for `dvc plots`."""

import csv
import io
import re
from typing import Any

Record = dict[str, Any]
FORMULA_SIGNS = ("=", "+", "-", "@")


def table_files(evaluation: dict[str, Any]) -> dict[str, str]:
    """File name to text."""
    rows = evaluation["rows"]
    return {
        "results.csv": csv_text([_row_record(row) for row in rows]),
        "seeds.csv": csv_text(
            [
                {"row": row["name"], "run": row["run"], "seed": seed, **flatten(metrics)}
                for row in rows
                for seed, metrics in row["by_seed"].items()
            ]
        ),
        "ood_scores.csv": csv_text([record for row in rows for record in _score_records(row)]),
        "comparisons.csv": csv_text(evaluation["comparisons"]),
        "classes.csv": csv_text(
            [
                {"row": row["name"], "class": name, **{k: v[i] for k, v in row["by_class"].items()}}
                for row in rows
                for i, name in enumerate(evaluation["class_names"])
            ]
        ),
        "selection.csv": csv_text(_selection_records(evaluation["selection"])),
    }


def reliability_files(evaluation: dict[str, Any]) -> dict[str, str]:
    """A file for each row: `dvc plots diff` draws one line a file and revision."""
    return {
        f"{row['name']}.csv": _series(
            {key: row["reliability"][key] for key in ("confidence", "accuracy", "samples")}
        )
        for row in evaluation["rows"]
    }


def training_files(evaluation: dict[str, Any]) -> dict[str, str]:
    files = {}
    for row in evaluation["rows"]:
        if row["training"]:
            columns = {name: curve["mean"] for name, curve in row["training"].items()}
            epochs = list(range(1, len(columns["train_nll"]) + 1))
            files[f"{row['name']}.csv"] = _series({"epoch": epochs, **columns})
    return files


def _row_record(row: dict[str, Any]) -> Record:
    record = {
        key: row[key]
        for key in ("run", "coefficient", "baseline", "diverged_seeds", "collapsed_seeds")
    }
    record |= {"seeds": len(row["seeds"]), **_with_std(row)}
    for name, (low, high) in row["intervals"].items():
        record |= {f"{name}_low": low, f"{name}_high": high}
    return {"row": row["name"], **record}


def _score_records(row: dict[str, Any]) -> list[Record]:
    return [
        {
            "row": row["name"],
            "ood": name,
            "score": score,
            **_with_std({"mean": mean, "std": row["std"]["ood"][name]["scores"][score]}),
        }
        for name, metrics in row["mean"]["ood"].items()
        for score, mean in metrics["scores"].items()
    ]


def _selection_records(selection: dict[str, Any]) -> list[Record]:
    return [
        {
            "row": name,
            "run": candidate["name"],
            "coefficient": candidate["coefficient"],
            "seeds": len(candidate["seeds"]),
            f"validation_{selection['metric']}": candidate["value"],
            "selected": candidate["name"] == choice["winner"],
        }
        for name, choice in selection["rows"].items()
        for candidate in choice["candidates"]
    ]


def _with_std(metrics: dict[str, Any]) -> Record:
    std = flatten(metrics["std"])
    record: Record = {}
    for name, mean in flatten(metrics["mean"]).items():
        record |= {name: mean, f"{name}_std": std[name]}
    return record


def flatten(metrics: dict[str, Any], prefix: str = "") -> Record:
    """Nested keys joined by dots. The metrics of each OOD score have a file of their own."""
    flat = {}
    for key, value in metrics.items():
        if not isinstance(value, dict):
            flat[prefix + key] = value
        elif key != "scores" or prefix == "ood.":
            flat |= flatten(value, f"{prefix}{key}.")
    return flat


def _series(columns: dict[str, list[Any]]) -> str:
    lines = zip(*columns.values(), strict=True)
    return csv_text([dict(zip(columns, line, strict=True)) for line in lines], digits=5)


def csv_text(records: list[Record], digits: int = 10) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(records[0] if records else ["row"])
    for record in records:
        writer.writerow(_cell(value, digits) for value in record.values())
    return text.getvalue()


def _cell(value: Any, digits: int) -> Any:
    if (
        isinstance(value, str)
        and value.lstrip().startswith(FORMULA_SIGNS)
        and not re.fullmatch(r"-\d+", value)
    ):
        # A spreadsheet would run it. After an apostrophe it is text.
        return f"'{value}"
    return f"{value:.{digits}g}" if isinstance(value, float) else value
