"""Writes results/metrics.json and results/verdict.json.

The first has only the main metrics, so that `dvc metrics diff` stays readable.
"""

import json

from calibrant.analysis.results import Evaluation, Metrics, Row
from calibrant.installation import build

DECIMALS = 6
METRICS = ("accuracy", "nll", "ece")
OOD_METRICS = ("auroc", "aupr", "nbaucc")


def headline_json(evaluation: Evaluation) -> str:
    entries = {row.name: _entry(row, evaluation) for row in evaluation.rows_and_constant}
    return json.dumps(entries, indent=2, allow_nan=False) + "\n"


def verdict_json(evaluation: Evaluation) -> str:
    """The verdict as JSON, with the Calibrant that gave it."""
    if evaluation.verdict:
        content = vars(evaluation.verdict)
    else:
        # Every run diverged.
        metric = evaluation.selection and evaluation.selection.metric
        content = {"metric": metric, "recommended": None, "best": [], "open": []}
    content = content | {"calibrant": build()}
    return json.dumps(content, indent=2, default=vars, allow_nan=False) + "\n"


def _entry(row: Row, evaluation: Evaluation) -> dict[str, object]:
    def pick(prefix: str, names: tuple[str, ...]) -> Metrics:
        means = {name: row.mean[prefix + name] for name in names}
        return {name: mean and round(mean, DECIMALS) for name, mean in means.items()}

    entry: dict[str, object] = {
        "coefficient": row.coefficient,
        **pick("", METRICS),
        "ood": {name: pick(f"ood.{name}.", OOD_METRICS) for name in evaluation.ood},
    }
    if evaluation.shifts:
        entry["shift"] = {name: pick(f"shift.{name}.", METRICS) for name in evaluation.shifts}
    if row.diverged_seeds:
        entry["diverged_seeds"] = row.diverged_seeds
    if row.collapsed_seeds:
        entry["collapsed_seeds"] = row.collapsed_seeds
    return entry
