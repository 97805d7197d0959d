"""Solved heads on a frozen backbone's features: as a run, or as the start of a trained head.

A recipe that was meant for a whole network would leave a new head far from its optimum. So a linear
head starts as the better of the solved ones, and is good before its first step.
"""

import hashlib
from dataclasses import replace

import numpy as np
import torch
from filelock import FileLock
from torch import nn

from calibrant.io.storage.damage import is_cut_short
from calibrant.io.storage.files import read_arrays, write_arrays
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import PartSpec, TrainingPlan
from calibrant.solved import Solver, validation_losses
from calibrant.solved._linear import LinearSolver
from calibrant.training.pretrained.embedded import Embedded
from calibrant.training.solving import solve, solve_run

STARTS = ("logistic", "discriminant")


def solve_head(
    plan: TrainingPlan, seed: int, train: Samples, validation: Samples, device: torch.device
) -> tuple[Solver, ModelRecord]:
    embedded = Embedded(plan, train, validation, device)
    solver, record = solve_run(plan, seed, embedded.train, embedded.validation)
    return solver, embedded.record_of(replace(record, preprocessing={"width": embedded.width}))


def start_head(head: nn.Linear, scale: float, embedded: Embedded) -> None:
    """Set the weights of a head whose inputs are the features divided by `scale`."""
    digest = hashlib.sha256(repr(embedded.plan.head_start).encode())
    for samples in (embedded.train, embedded.validation):
        digest.update(samples.inputs.data)
        digest.update(samples.known_labels.tobytes())
    # Every run and seed has the same start, so the first one stores it beside the features.
    file = embedded.folder / f"head-{len(embedded.train.classes)}-{digest.hexdigest()[:32]}.npz"
    with FileLock(file.with_suffix(".lock")):
        if not file.is_file() or is_cut_short(file):
            best = _best_solved(embedded.train, embedded.validation)
            weight = best.weight / best.std[:, None]
            write_arrays(file, {"weight": weight, "bias": best.bias - best.mean @ weight})
    saved = read_arrays(file)
    with torch.no_grad():
        head.weight.copy_(torch.from_numpy(scale * saved["weight"].T))
        if head.bias is not None:
            head.bias.copy_(torch.from_numpy(np.array(saved["bias"])))


def _best_solved(train: Samples, validation: Samples) -> LinearSolver:
    def loss(solver: Solver) -> float:
        logits = solver.logits(validation.inputs)
        return float(validation_losses(logits, validation.known_labels).mean())

    solvers = [solve(PartSpec(name), 0, train, validation)[0] for name in STARTS]
    return min((each for each in solvers if isinstance(each, LinearSolver)), key=loss)
