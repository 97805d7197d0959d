"""Writes results/metrics.json, results/findings.json and results/verdict.json.

The first two hold only the main metrics and each method's finding, so that `dvc metrics diff` stays
readable.
"""

import json
from typing import Any

from calibrant.analysis.results import Evaluation, Metrics, Row
from calibrant.installation import build
from calibrant.report.tables.comparisons import finding_in_words

DECIMALS = 6
METRICS = ("accuracy", "nll", "ece")
OOD_METRICS = ("auroc", "aupr", "nbaucc")


def headline_json(evaluation: Evaluation) -> str:
    entries = {row.name: _entry(row, evaluation) for row in evaluation.rows_and_constant}
    return json.dumps(entries, indent=2, allow_nan=False) + "\n"


def findings_json(evaluation: Evaluation) -> str:
    """The verdict in words, by method. A method keeps its key whichever calibrator it takes."""
    verdict = evaluation.verdict
    standings = verdict.standings() if verdict else {}
    methods: dict[str, dict[str, str]] = {
        row.plain_name: {"among_all": standings[row.name]}
        for row in evaluation.rows
        if row.name in standings
    }
    for each in evaluation.comparisons:
        if each.family == "primary":
            methods[evaluation.row(each.row).plain_name]["against_baseline"] = finding_in_words(
                each
            )
    recommended = verdict.recommended if verdict else None
    return json.dumps({"recommended": recommended or "none", "method": methods}, indent=2) + "\n"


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
        **pick("", (*METRICS, *evaluation.plugin_metrics)),
        "ood": {name: pick(f"ood.{name}.", OOD_METRICS) for name in evaluation.ood},
    }
    if evaluation.shifts:
        entry["shift"] = {name: pick(f"shift.{name}.", METRICS) for name in evaluation.shifts}
    if evaluation.verdict and evaluation.verdict.metric not in METRICS:
        # The verdict's own metric has a place too, under the parts of its name.
        *groups, last = evaluation.verdict.metric.split(".")
        place: dict[str, Any] = entry
        for group in groups:
            place = place.setdefault(group, {})
        place |= pick("".join(f"{group}." for group in groups), (last,))
    if row.diverged_seeds:
        entry["diverged_seeds"] = row.diverged_seeds
    if row.collapsed_seeds:
        entry["collapsed_seeds"] = row.collapsed_seeds
    return entry
