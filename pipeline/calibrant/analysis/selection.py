"""Each row's coefficient, chosen on validation data. Test predictions are never opened here."""

from statistics import fmean

from calibrant.analysis.calibration import Calibration, Model
from calibrant.analysis.results import Candidate, Choice, Selection, row_name
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.summary import classification_metrics


def select_rows(calibration: Calibration, metric: str, ece_bins: int | None) -> Selection:
    """A calibrated row chooses for itself, after its calibrator."""

    def candidate(run: str, coefficient: float | None, calibrator: str | None) -> Candidate:
        seeds = calibration.study.finished_seeds(run)
        sets = (calibration.predictions(Model(run, (s,)), calibrator, "validation") for s in seeds)
        found = [classification_metrics(ScoredSet(each), ece_bins or 1) for each in sets]
        if any(each["nll"] is None for each in found):
            raise CalibrantError(
                f"{row_name(run, calibrator)} gives a validation label a probability of 0, so its "
                "NLL is infinite. Keep the calibrator's probabilities above 0."
            )
        value, nll = (fmean(each[m] for each in found) if seeds else None for m in (metric, "nll"))
        return Candidate(run, coefficient, seeds, value, nll)

    choices = {}
    for row in calibration.study.rows:
        for calibrator in (None, *calibration.calibrators):
            candidates = [candidate(*run, calibrator) for run in row.runs.items()]
            name, best = row_name(row.name, calibrator), _best(candidates, metric)
            warning = _edge_warning(name, best, candidates) if best else None
            choices[name] = Choice(best.name if best else None, candidates, warning)
    return Selection(metric, choices)


def _best(candidates: list[Candidate], metric: str) -> Candidate | None:
    """A run must not win on its lucky seeds, so fewer divergences come first. NLL breaks ties."""
    sign = -1 if metric == "accuracy" else 1
    return min(
        (each for each in candidates if each.seeds),
        # Rounded, so that equal accuracies summed in another order still tie.
        key=lambda each: (-len(each.seeds), round(sign * (each.value or 0), 12), each.nll),
        default=None,
    )


def _edge_warning(row: str, winner: Candidate, candidates: list[Candidate]) -> str | None:
    grid = [each.coefficient for each in candidates if each.coefficient is not None]
    coefficient = winner.coefficient
    # No coefficient lies below 0, so a grid that ends there cannot be extended.
    if len(grid) < 2 or not coefficient or min(grid) < coefficient < max(grid):
        return None
    edge, beyond = ("upper", "larger") if coefficient == max(grid) else ("lower", "smaller")
    return (
        f"{row}: the best coefficient, {coefficient:g}, lies at the {edge} edge of its grid "
        f"({', '.join(f'{each:g}' for each in grid)}). Add a {beyond} one to `runs`."
    )
