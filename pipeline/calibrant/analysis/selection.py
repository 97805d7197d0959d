"""Chooses each row's coefficient on validation data. Test predictions are never opened here."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

from calibrant.analysis.calibration import Calibration, Model
from calibrant.analysis.resampling import Resampler
from calibrant.analysis.results import Candidate, Choice, Metrics, Selection, row_name
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.summary import classification_metrics
from calibrant.posthoc.cross_fitting import can_be_judged


def select_rows(calibration: Calibration, metric: str, ece_bins: int | None) -> Selection:
    """Chooses a run for every row. A calibrated row chooses for itself, after its calibrator."""

    def candidate(run: str, coefficient: float | None, calibrator: str | None) -> Candidate:
        seeds = calibration.study.finished_seeds(run)
        if not seeds:
            return Candidate(run, coefficient, seeds, None, None)
        by_seed = []
        for seed in seeds:
            validation = calibration.predictions(Model(run, (seed,)), calibrator, "validation")
            by_seed.append(classification_metrics(ScoredSet(validation), ece_bins or 1))
        if any(metrics["nll"] is None for metrics in by_seed):
            raise CalibrantError(
                f"{row_name(run, calibrator)} gives a validation label a probability of 0, so its "
                "NLL is infinite. Keep the calibrator's probabilities above 0."
            )
        value = fmean(metrics[metric] for metrics in by_seed)
        nll = fmean(metrics["nll"] for metrics in by_seed)
        return Candidate(run, coefficient, seeds, value, nll)

    choices, resampler = {}, Resampler(ece_bins or 1)
    for row in calibration.study.rows:
        for calibrator in (None, *calibration.calibrators_of(row.name)):
            name = row_name(row.name, calibrator)
            candidates = [candidate(run.name, run.coefficient, calibrator) for run in row.runs]
            best = _best(candidates, metric)
            if best is None:
                choices[name] = Choice(None, candidates, None)
            else:
                warning = edge_warning(best, candidates)
                models = [Model(best.name, (seed,)) for seed in best.seeds]
                found = cross_fitted_metrics(calibration, models, calibrator, [metric], resampler)
                choices[name] = Choice(
                    best.name, candidates, f"{name}: {warning}" if warning else None, found
                )
    return Selection(metric, choices)


def cross_fitted_metrics(
    calibration: Calibration,
    models: list[Model],
    calibrator: str | None,
    metrics: Iterable[str],
    resampler: Resampler,
) -> Metrics:
    """The mean validation metrics, and the NLL, by which a row competes with the other rows.

    They are cross-fitted, since the rows' calibrators differ in how much they can flatter. They are
    None if the validation data cannot judge the calibrator.
    """
    columns: dict[str, list[Any]] = {name: [] for name in (*metrics, "nll")}
    raw = (calibration.raw(model, "validation") for model in models)
    if calibrator and not all(can_be_judged(each, calibrator) for each in raw):
        return dict.fromkeys(columns)
    for model in models:
        scored = ScoredSet(calibration.cross_fitted(model, calibrator))
        for name, values in columns.items():
            values.append(resampler.value(name, scored))
    return {name: None if None in values else fmean(values) for name, values in columns.items()}


def _best(candidates: list[Candidate], metric: str) -> Candidate | None:
    """The best run. Fewer divergences come first, or a run could win on its lucky seeds. NLL breaks
    ties.
    """
    sign = -1 if metric == "accuracy" else 1
    return min(
        (each for each in candidates if each.seeds),
        # Rounded, so that equal accuracies summed in another order still tie.
        key=lambda each: (-len(each.seeds), round(sign * (each.value or 0), 12), each.nll),
        default=None,
    )


def edge_warning(winner: Candidate, candidates: list[Candidate]) -> str | None:
    """A warning if the winner is at an end of its grid, since a better one may lie beyond."""
    grid = [each.coefficient for each in candidates if each.coefficient is not None]
    coefficient = winner.coefficient
    # No coefficient lies below 0, so a grid that ends there cannot be extended.
    if len(grid) < 2 or not coefficient or min(grid) < coefficient < max(grid):
        return None
    edge, beyond = ("upper", "larger") if coefficient == max(grid) else ("lower", "smaller")
    return (
        f"the best coefficient, {coefficient:g}, lies at the {edge} edge of its grid "
        f"({', '.join(f'{each:g}' for each in grid)}). Add a {beyond} one to `runs`."
    )
