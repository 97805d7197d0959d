"""The names of the files and folders that hold a study's sets, models and predictions.

This file imports no large library, so that a stage can deliver a finished result quickly.
"""

from pathlib import Path

MODEL_RECORD = "model.json"
WEIGHTS = "weights.safetensors"
TRAINING_RECORD = "training.json"
NEARNESS = "nearness.npz"  # the validation and test samples' distances to the training set
HEAD = "features/head.npz"  # the weights of a linear last layer
MARKS = "marks.npz"  # the test samples of saved predictions that cannot certify
IMPORTED = "_imported"  # the folder of the imports' predictions, beside those of the runs
HELD_OUT = "held_out"  # the OOD set that data.held_out_classes makes
GRID = "grid"  # the set that a study of points in the plane draws its heat maps from


def seed_folder(run_folder: Path, seed: int) -> Path:
    return run_folder / f"seed-{seed}"


def features_file(seed_folder: Path, name: str) -> Path:
    """Features lie apart from the predictions, which are read far more often."""
    return seed_folder / "features" / f"{name}.npz"


def ood_set(name: str) -> str:
    """The file stem of an OOD set, beside "validation" and "test"."""
    return f"ood-{name}"


def shift_set(name: str, severity: int | None = None) -> str:
    """The file stem of a shifted test set. A user's own has no severity."""
    return f"shift-{name}.{severity}" if severity else f"shift-{name}"


def shift_sets(name: str, severities: list[int]) -> dict[int | None, str]:
    """The file stem of each of a shift's sets, by severity. A user's own set is under None."""
    if not severities:
        return {None: shift_set(name)}
    return {severity: shift_set(name, severity) for severity in severities}
