"""Studies made of written-down predictions, for the stages that come after `predict`."""

import numpy as np

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.evaluating import DataFacts, evaluate_study
from calibrant.analysis.plans import EvaluatePlan
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.selection import select_rows
from calibrant.config.recipe import Recipe
from calibrant.io.storage.files import write_arrays, write_json
from calibrant.io.storage.predictions import Predictions
from calibrant.study.settings.run_names import parse_run_name

DIVERGED = None
EVALUATION = {
    "data": "toy",
    "ece_bins": 15,
    "ensembles": [],
    "temperature": "validation",
    "published": None,
    "level": 0.05,
    "margin": None,
    "sets": None,
    "shift": {},
    "detectors": [],
    "display_names": {},
    "notes": [],
}


def confident(margin, right, total=10, classes=3):
    """Each sample has one logit at `margin` and the others at 0; `right` of them are correct."""
    rows = np.arange(total)
    logits = (margin * np.eye(classes)[rows % classes]).astype(np.float32)
    return Predictions(logits, labels=(rows + (rows >= right)) % classes)


def model(margin, right=8, test=None, **options):
    validation = confident(margin, right, **options)
    return {"validation": validation, "test": test or validation}


def save_study(folder, runs, ood=(), class_names=None):
    """`runs` maps a run's name to a model for each seed: its sets by name, or DIVERGED."""
    rows = {}
    classes = next((m["test"].logits.shape[1] for ms in runs.values() for m in ms if m), 3)
    statistics = {"nll": 1.0, "accuracy": 0.5, "logit_norm": 2.0, "max_log_probability": -0.5}
    history = [{"epoch": n, "train": statistics, "validation": statistics} for n in (1, 2)]
    for name, models in runs.items():
        run = parse_run_name(name, "runs")
        identity = {"name": run.row, "method": run.method, "overrides": run.overrides}
        row = rows.setdefault(run.row, {**identity, "baseline": "vanilla", "runs": []})
        row["runs"].append({"name": name, "coefficient": run.coefficient})
        for seed, sets in enumerate(models):
            record = {
                "classes": class_names or list(map(str, range(classes))),
                "diverged": None if sets else "in epoch 2, the loss stopped being finite",
                "history": history,
                "parameters": 1000,
                "seconds": 2.0 + seed,
                "device": "a processor",
                "precision": "float32",
                "threads": 1,
                "torch": "2",
                "prediction": {"gp_head": {"factors": [1, 3, 8, 50]}},
                "seed": seed,
                "modality": "image",
                "plan": {
                    "run": name,
                    "model": {"name": "mlp"},
                    "parts": [],
                    "recipe": Recipe(**{"epochs": 30, **run.overrides}).model_dump(),
                },
            }
            write_json(folder / "predictions" / name / f"seed-{seed}/training.json", record)
            for stem, predictions in (sets or {}).items():
                predictions.save(
                    (place := folder / "predictions" / name / f"seed-{seed}") / f"{stem}.npz"
                )
                if predictions.features is not None:
                    write_arrays(place / f"features/{stem}.npz", {"features": predictions.features})
                if predictions.head:
                    write_arrays(place / "features/head.npz", vars(predictions.head))
    seeds = {name: list(range(len(models))) for name, models in runs.items()}
    plan = {"seeds": max(seeds.values()), "ood": list(ood), "rows": list(rows.values())}
    plan["seeds_by_run"] = {name: each for name, each in seeds.items() if each != plan["seeds"]}
    write_json(folder / "plan/runs.json", plan | {"baseline": "vanilla", "imports": {}})
    return PredictedStudy(folder)


def select(study, metric="nll"):
    return select_rows(Calibration.fit(study, ["ts"], []), metric, 15).rows


def evaluate(study, calibrators=("ts",), metric="nll", class_counts=(), groups=None, **settings):
    """`metric` selects, and `judged_by` is `evaluate.metric`."""
    settings["metric"] = settings.pop("judged_by", None)
    calibration = Calibration.fit(
        study, calibrators, *(settings.get(k, []) for k in ("ensembles", "detectors"))
    )
    return evaluate_study(
        calibration,
        select_rows(calibration, metric, 15),
        EvaluatePlan.from_json(EVALUATION | settings | {"has_constant": bool(class_counts)}),
        DataFacts([], class_counts, groups),
    )


def rows(evaluation):
    return {row.name: row for row in evaluation.rows}
