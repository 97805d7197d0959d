"""results/metrics.json, which is short so that `dvc metrics diff` reads well, and verdict.json."""

import json

from calibrant.analysis.results import Evaluation, Metrics, Row

DECIMALS = 6
METRICS = ("accuracy", "nll", "ece")
OOD_METRICS = ("auroc", "aupr", "nbaucc")


def headline_json(evaluation: Evaluation) -> str:
    entries = {row.name: _entry(row, evaluation) for row in evaluation.rows}
    return json.dumps(entries, indent=2, allow_nan=False) + "\n"


def verdict_json(evaluation: Evaluation) -> str:
    """If every run diverged, nothing is recommended."""
    metric = evaluation.selection and evaluation.selection.metric
    nothing: object = {"metric": metric, "recommended": None, "best": [], "open": []}
    return json.dumps(evaluation.verdict or nothing, indent=2, default=vars, allow_nan=False) + "\n"


def _entry(row: Row, evaluation: Evaluation) -> dict[str, object]:
    def pick(prefix: str, names: tuple[str, ...]) -> Metrics:
        means = {name: row.mean[prefix + name] for name in names}
        return {name: mean and round(mean, DECIMALS) for name, mean in means.items()}

    shifts = {name: pick(f"shift.{name}.", METRICS) for name in evaluation.shifts}
    faults = {"diverged_seeds": row.diverged_seeds, "collapsed_seeds": row.collapsed_seeds}
    return {
        "coefficient": row.coefficient,
        **pick("", METRICS),
        "ood": {name: pick(f"ood.{name}.", OOD_METRICS) for name in evaluation.ood},
        **({"shift": shifts} if shifts else {}),
        **{name: count for name, count in faults.items() if count},
    }
