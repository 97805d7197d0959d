"""The selected runs on the test and OOD sets: all that tables and figures are made from."""

from collections.abc import Callable
from statistics import fmean, stdev
from typing import Any

from calibrant.analysis import notes
from calibrant.analysis.calibration import Calibration
from calibrant.analysis.figure_data import PooledSeeds, training_curves
from calibrant.analysis.saved_study import SCALED, SavedStudy
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.summary import all_metrics
from calibrant.storage.predictions import ood_set


def evaluate_study(
    study: SavedStudy, calibration: Calibration, selection: dict[str, Any], plan: dict[str, Any]
) -> dict[str, Any]:
    classes = len(study.record(study.runs[0], study.seeds[0])["classes"])
    remarks = notes.divergence_notes(study)
    rows = []
    for row in study.rows:
        if selection["rows"][row["name"]]["winner"] is None:
            remarks.append(f"{row['name']} has no row: every one of its runs diverged.")
            continue
        for scaled in (False, True):
            name = row["name"] + SCALED * scaled
            choice = selection["rows"][name]
            run = next(each for each in choice["candidates"] if each["name"] == choice["winner"])
            rows.append(
                {
                    "name": name,
                    "unscaled_name": row["name"],
                    "method": row["method"],
                    "baseline": row["baseline"],
                    "scaled": scaled,
                    "run": run["name"],
                    "coefficient": run["coefficient"],
                    "diverged_seeds": len(study.seeds) - len(run["seeds"]),
                    **_measure(study, calibration, run, scaled, plan["ece_bins"]),
                }
            )
            remarks += filter(None, [choice["warning"]])
            remarks += notes.chance_notes(study, run["name"], run["seeds"])
            if scaled:
                remarks += notes.temperature_notes(name, run["name"], run["seeds"], calibration)
    return {
        **plan,
        "classes": classes,
        "seeds": study.seeds,
        "ood": study.ood,
        "selection": selection,
        "rows": rows,
        "notes": list(dict.fromkeys(remarks + notes.study_notes(study, classes))),
    }


def _measure(
    study: SavedStudy, calibration: Calibration, run: dict[str, Any], scaled: bool, ece_bins: int
) -> dict[str, Any]:
    """One seed's predictions are in memory at a time."""
    name = run["name"]
    pooled = PooledSeeds(ece_bins)
    by_seed = {}
    for seed in run["seeds"]:
        temperature = calibration.temperature(name, seed, scaled).value
        test = ScoredSet(study.predictions(name, seed, "test"), temperature)
        ood = {
            each: ScoredSet(study.predictions(name, seed, ood_set(each)), temperature)
            for each in study.ood
        }
        by_seed[str(seed)] = {"temperature": temperature, **all_metrics(test, ood, ece_bins)}
        pooled.add(test, ood)
    histories = [study.record(name, seed)["history"] for seed in run["seeds"]]
    return {
        "ood_score": test.predictions.ood_score,
        "by_seed": by_seed,
        "mean": _over_seeds(list(by_seed.values()), fmean),
        "std": _over_seeds(list(by_seed.values()), lambda v: stdev(v) if len(v) > 1 else None),
        "reliability": pooled.reliability(),
        "entropy": pooled.entropy(),
        "training": None if scaled else training_curves(histories),
    }


def _over_seeds(values: list[Any], combine: Callable[[list[float]], float | None]) -> Any:
    """Combine nested metrics leaf by leaf. What is undefined at one seed is undefined."""
    if isinstance(values[0], dict):
        return {key: _over_seeds([each[key] for each in values], combine) for key in values[0]}
    return None if None in values else combine(values)
