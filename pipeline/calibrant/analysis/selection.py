"""Each row's coefficient, chosen on validation data. Test predictions are never opened here."""

from statistics import fmean
from typing import Any

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.predicted_study import SCALED, PredictedStudy
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.summary import classification_metrics


def select_rows(
    study: PredictedStudy, calibration: Calibration, metric: str, ece_bins: int | None
) -> dict[str, dict[str, Any]]:
    """Row to its winner, candidates and warning. A `+ts` row chooses for itself, after scaling."""
    selection = {}
    for row in study.rows:
        for scaled in (False, True):
            candidates = [
                {**run, **_validate(study, calibration, run["name"], scaled, metric, ece_bins or 1)}
                for run in row["runs"]
            ]
            name = row["name"] + SCALED * scaled
            winner = _best(candidates, metric)
            selection[name] = {
                "winner": winner and winner["name"],
                "candidates": candidates,
                "warning": winner and _edge_warning(name, winner, candidates),
            }
    return selection


def _validate(
    study: PredictedStudy,
    calibration: Calibration,
    run: str,
    scaled: bool,
    metric: str,
    ece_bins: int,
) -> dict[str, Any]:
    seeds = study.finished_seeds(run)
    measured = []
    for seed in seeds:
        temperature = calibration.temperature(run, seed, scaled).value
        validation = ScoredSet(calibration.predictions(study, run, seed, "validation"), temperature)
        measured.append(classification_metrics(validation, ece_bins))
    return {
        "seeds": seeds,
        "value": fmean(each[metric] for each in measured) if seeds else None,
        "nll": fmean(each["nll"] for each in measured) if seeds else None,
    }


def _best(candidates: list[dict[str, Any]], metric: str) -> dict[str, Any] | None:
    """A run must not win on its lucky seeds, so fewer divergences come first. NLL breaks ties."""
    sign = -1 if metric == "accuracy" else 1
    return min(
        (each for each in candidates if each["seeds"]),
        # Rounded, so that equal accuracies summed in another order still tie.
        key=lambda each: (-len(each["seeds"]), round(sign * each["value"], 12), each["nll"]),
        default=None,
    )


def _edge_warning(row: str, winner: dict[str, Any], candidates: list[dict[str, Any]]) -> str | None:
    grid = [each["coefficient"] for each in candidates if each["coefficient"] is not None]
    coefficient = winner["coefficient"]
    # No coefficient lies below 0, so a grid that ends there cannot be extended.
    if len(grid) < 2 or not coefficient or min(grid) < coefficient < max(grid):
        return None
    edge, beyond = ("upper", "larger") if coefficient == max(grid) else ("lower", "smaller")
    return (
        f"{row}: the best coefficient, {coefficient:g}, lies at the {edge} edge of its grid "
        f"({', '.join(f'{each:g}' for each in grid)}). Add a {beyond} one to `runs`."
    )
