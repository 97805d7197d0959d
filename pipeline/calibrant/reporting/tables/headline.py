"""results/metrics.json: short, so that `dvc metrics diff` reads well."""

import json
from typing import Any

DECIMALS = 6
METRICS = ("accuracy", "nll", "ece")
OOD_METRICS = ("auroc", "aupr", "nbaucc")


def headline_json(evaluation: dict[str, Any]) -> str:
    entries = {row["name"]: _entry(row) for row in evaluation["rows"]}
    return json.dumps(entries, indent=2, allow_nan=False) + "\n"


def _entry(row: dict[str, Any]) -> dict[str, Any]:
    mean = row["mean"]
    entry = {"coefficient": row["coefficient"], **_pick(mean, METRICS)}
    entry["ood"] = {name: _pick(each, OOD_METRICS) for name, each in mean["ood"].items()}
    return entry | {key: row[key] for key in ("diverged_seeds", "collapsed_seeds") if row[key]}


def _pick(metrics: dict[str, Any], names: tuple[str, ...]) -> dict[str, float | None]:
    return {name: metrics[name] and round(metrics[name], DECIMALS) for name in names}
