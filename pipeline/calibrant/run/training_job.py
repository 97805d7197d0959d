"""Training into a scratch folder: in this process, or as one of several under torchrun."""

import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from calibrant.installation import build
from calibrant.io.storage.model_folder import save_model
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.machine.devices import use_device
from calibrant.machine.process_group import SINGLE_PROCESS, joined
from calibrant.machine.processes import MEMBER
from calibrant.run.curves import Curves
from calibrant.run.jobs import Job
from calibrant.study.guard import Guard
from calibrant.training.checkpoints import Checkpoints
from calibrant.training.progress import UNWATCHED, Watchers
from calibrant.training.run import train_run


def train_into(result: Path, run: str, seed: int, data_files: list[Path]) -> None:
    """Train one model, and save it in the folder `result`. Checkpoints go beside that folder."""
    train, validation = map(Samples.load, data_files)
    guard = Guard()
    plan = guard.read_plan(f"train/{run}", TrainingPlan)
    checkpoints = Checkpoints(result.parent, guard.require_unchanged)
    is_one_of_several = MEMBER in os.environ
    device = use_device(first=int(os.environ["RANK"]) if is_one_of_several else 0)
    checkpoints.keep_threads()
    with joined(device) if is_one_of_several else nullcontext(SINGLE_PROCESS) as group:
        watchers = _watchers(run, seed) if group.rank == 0 else UNWATCHED
        model, record = train_run(
            plan, seed, train, validation, device, checkpoints, group, watchers
        )
    if group.rank == 0:
        save_model(result, replace(record, calibrant=build()), model)


def _watchers(run: str, seed: int) -> Watchers:
    job = Job(run, seed, trains=True)
    # Only `calibrant run` keeps a log, and reads the time that is left.
    return Watchers(Curves(run, seed).update, job.time_left_file if job.log.exists() else None)
