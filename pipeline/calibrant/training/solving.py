"""Fits a solved model, such as trees, and predicts with a saved one. Nothing here needs torch.

With a frozen backbone the samples are its features, which `pretrained/solved_head.py` provides.
"""

import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from calibrant.data.point_inputs import as_codes, fit_points, standardised
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import PartSpec, TrainingPlan
from calibrant.machine.cores import free_threads, processor_name
from calibrant.machine.libraries import installed_version, libraries_used_by
from calibrant.plugin_faults import wrong_result
from calibrant.solved import Floats, Labelled, Solver, build_solver

# Trees and sparse inputs pay little for a category, so they keep more than a network does.
MOST_CATEGORIES = 1000


def solve_run(
    plan: TrainingPlan, seed: int, train: Samples, validation: Samples
) -> tuple[Solver, ModelRecord]:
    assert plan.solver is not None
    preprocessing = {} if train.modality == "features" else fit_points(train, MOST_CATEGORIES)
    started = time.perf_counter()
    solver, chosen = solve(plan.solver, seed, train, validation, preprocessing.get("columns"))
    libraries = libraries_used_by([f"calibrant.solved.{plan.solver.name}"])
    record = ModelRecord(
        plan=plan,
        seed=seed,
        classes=list(train.classes),
        modality=train.modality,
        preprocessing=preprocessing,
        parameters=solver.parameters(),
        device=processor_name(),
        threads=free_threads(),
        libraries={name: installed_version(name) for name in sorted(libraries)},
        seconds=round(time.perf_counter() - started, 2),
        chosen=chosen,
    )
    return solver, record


def solve(
    spec: PartSpec,
    seed: int,
    train: Samples,
    validation: Samples,
    columns: dict[str, Any] | None = None,
) -> tuple[Solver, dict[str, float]]:
    """The fitted solver, and what it chose on validation data."""
    solver = build_solver(spec, len(train.classes), _levels(columns))
    sets = [Labelled(_values(each, columns), each.known_labels) for each in (train, validation)]
    with threadpool_limits(free_threads()):
        chosen = solver.fit(sets[0], sets[1], seed)
    return solver, {name: float(value) for name, value in chosen.items()}


def predict_with(solver: Solver, record: ModelRecord, samples: Samples) -> Predictions:
    logits = solver.logits(_values(samples, record.preprocessing.get("columns")))
    if np.shape(logits) != (len(samples), solver.classes):
        raise wrong_result(solver.logits, f"the shape (samples, {solver.classes})", logits)
    points = samples.inputs if samples.is_plane else None
    return Predictions(np.asarray(logits, np.float32), labels=samples.labels, points=points)


class SolvedPredictor:
    """The solved model in `folder`, with the methods of `prediction.Predictor`."""

    batch_size = 8192
    passes = 1

    def __init__(self, folder: Path, record: ModelRecord) -> None:
        assert record.plan.solver is not None
        self.record = record
        levels = _levels(record.preprocessing.get("columns"))
        self.solver = build_solver(record.plan.solver, len(record.classes), levels)
        self.solver.load(folder)

    def __call__(self, samples: Samples, with_features: bool = False) -> Predictions:
        found = predict_with(self.solver, self.record, samples)
        return replace(found, features=self.features(samples)) if with_features else found

    unseeded = __call__

    def features(self, samples: Samples) -> NDArray[np.float32]:
        """What the detectors read. Without a backbone, that is what a network would get."""
        if samples.modality == "features":
            return np.asarray(samples.inputs)
        inputs = standardised(samples, self.record.preprocessing)
        height = np.full((len(inputs), 1), height_of_features(inputs.shape[1]), np.float32)
        return np.hstack([inputs, height])

    def last_layer(self, width: int) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
        """A linear solver's weights on a backbone's features, read off its logits on the axes."""
        if not self.record.frozen:
            return None
        found = np.asarray(self.solver.logits(np.eye(width + 1, width)), np.float64)
        return (found[:-1] - found[-1]).T, found[-1]

    def weight_norm(self) -> None:
        return None


def height_of_features(width: int) -> float:
    """The constant that is added to the inputs as one more feature.

    Detectors compare only directions. Seen from this height, a point further from the centre lies
    in another direction.
    """
    return math.sqrt(width)


def _levels(columns: dict[str, Any] | None) -> list[int]:
    # A column of categories that had only gaps in training still has its gap's level.
    return [
        max(len(each["categories"]), 1) if "categories" in each else 0
        for each in (columns or {}).values()
    ]


def _values(samples: Samples, columns: dict[str, Any] | None) -> Floats:
    return as_codes(samples, columns) if columns else np.asarray(samples.inputs)
