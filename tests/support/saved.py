"""Studies made of written-down predictions, for the stages that come after `predict`."""

import numpy as np

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.evaluation import evaluate_study
from calibrant.analysis.saved_study import SavedStudy
from calibrant.analysis.selection import select_rows
from calibrant.storage.files import write_json
from calibrant.storage.predictions import Predictions

DIVERGED = None


def confident(margin, right, total=10, classes=3):
    """Logits [margin, 0, ...] for each sample; `right` of the labels are 0, and the rest 1."""
    logits = np.zeros((total, classes), dtype=np.float32)
    logits[:, 0] = margin
    return Predictions(logits, labels=(np.arange(total) >= right).astype(np.int64))


def model(margin, right=8, test=None, **options):
    validation = confident(margin, right, **options)
    return {"validation": validation, "test": test or validation}


def save_study(folder, runs, ood=()):
    """`runs` maps a run's name to a model for each seed: its sets by name, or DIVERGED."""
    rows = {}
    classes = next((m["test"].logits.shape[1] for ms in runs.values() for m in ms if m), 3)
    statistics = {"nll": 1.0, "accuracy": 0.5, "logit_norm": 2.0}
    history = [{"epoch": n, "train": statistics, "validation": statistics} for n in (1, 2)]
    for name, models in runs.items():
        method, _, coefficient = name.partition("=")
        row = rows.setdefault(
            method, {"name": method, "method": method, "baseline": "vanilla", "runs": []}
        )
        row["runs"].append(
            {"name": name, "coefficient": float(coefficient) if coefficient else None}
        )
        for seed, sets in enumerate(models):
            record = {
                "classes": list(map(str, range(classes))),
                "diverged": None if sets else "in epoch 2, the loss stopped being finite",
                "history": history,
            }
            write_json(folder / name / f"seed-{seed}/training.json", record)
            for stem, predictions in (sets or {}).items():
                predictions.save(folder / name / f"seed-{seed}/{stem}.npz")
    plan = {"seeds": list(range(len(models))), "ood": list(ood), "rows": list(rows.values())}
    write_json(folder / "runs.json", plan)
    return SavedStudy(folder / "runs.json", folder)


def select(study, metric="nll"):
    return select_rows(study, Calibration.fit(study), metric, 15)


def evaluate(study):
    selection = {"metric": "nll", "rows": select(study)}
    return evaluate_study(study, Calibration.fit(study), selection, {"data": "toy", "ece_bins": 15})
