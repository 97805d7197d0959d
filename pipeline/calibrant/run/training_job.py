"""Training into a scratch folder: in this process, or as one of several under torchrun."""

import os
from contextlib import nullcontext
from pathlib import Path

from calibrant.io.storage.model_folder import save_model
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.machine.devices import use_device
from calibrant.machine.process_group import SINGLE_PROCESS, joined
from calibrant.machine.processes import MEMBER
from calibrant.study.guard import Guard
from calibrant.training.checkpoints import Checkpoints
from calibrant.training.run import train_run


def train_into(result: Path, run: str, seed: int, data_files: list[Path]) -> None:
    """Checkpoints go beside the folder `result`."""
    train, validation = map(Samples.load, data_files)
    guard = Guard()
    plan = TrainingPlan.from_json(guard.read_plan(f"train/{run}"))
    checkpoints = Checkpoints(result.parent, guard.require_unchanged)
    device = use_device(first=int(os.environ["RANK"]) if MEMBER in os.environ else 0)
    checkpoints.keep_threads()
    with joined(device) if MEMBER in os.environ else nullcontext(SINGLE_PROCESS) as group:
        model, record = train_run(plan, seed, train, validation, device, checkpoints, group)
    if group.rank == 0:
        save_model(result, record, model)
