"""Train one run at one seed, from its last checkpoint if it has one."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.installation import stage_module
from calibrant.io.storage.files import write_text
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.training_plan import CellPlan, TrainingPlan
from calibrant.machine.processes import MEMBER, end_with_the_leader, process_count, torchrun
from calibrant.run.scratch import UNFINISHED_UPGRADE, await_record, training_scratch
from calibrant.run.trial import try_own_files
from calibrant.study.guard import Guard, plan_path
from stages import run_stage, warn
from stages.predict import predict

DATA_FILES = [Path("data/split/train.npz"), Path("data/split/validation.npz")]
# Beside a longer run, the seconds that `predict` takes to import torch do not matter.
SHORT_RUN_SECONDS = 30


def train(run: str, seed: int, use: Callable[[Path], None], deliver_to: Path | None = None) -> Path:
    """Train the model in a scratch folder, unless it is there already, and return its folder.

    `use` is called with the finished model's folder. With `deliver_to`, the model is put there.
    """
    if UNFINISHED_UPGRADE.exists():
        raise CalibrantError(
            "an upgrade has yet to keep the models. Run `calibrant upgrade` again."
        )
    guard = Guard()
    plan = guard.read_plan(f"train/{run}", TrainingPlan)
    scratch = training_scratch(plan, seed, guard.hold_content(*DATA_FILES))

    def make(folder: Path) -> None:
        try_own_files()
        if plan.solver:
            _solve_here(folder, plan, seed)
        elif process_count() > 1:
            torchrun(folder, *stage_module("train"), run, str(seed))
        else:
            _train_here(folder, run, seed)
        guard.require_unchanged()

    model = scratch.produce(make, deliver_to, use=use)
    await_record(model, [scratch])
    return model


def _train_here(folder: Path, run: str, seed: int) -> None:
    # Imported here, so that a model that is already made is delivered without torch.
    from calibrant.run.training_job import train_into

    train_into(folder, run, seed, DATA_FILES)


def _solve_here(folder: Path, plan: TrainingPlan, seed: int) -> None:
    from calibrant.run.solving_job import solve_into

    solve_into(folder, plan, seed, DATA_FILES)


def _predict_ahead(run: str, seed: int, model: Path) -> None:
    """While its libraries are loaded, leave a short run's predictions in scratch, for `predict`."""
    has_just_trained = "calibrant.training" in sys.modules
    if has_just_trained and (ModelRecord.read(model).seconds or 0) < SHORT_RUN_SECONDS:
        print("The model is saved. Predicting.", flush=True)
        # A failure must not cost the model. `predict` will meet it too, and report it.
        with suppress(Exception):
            predict(run, {seed: model})


def main(run: str, seed: str) -> None:
    if MEMBER in os.environ:
        # torchrun started this process, as one of several that train the model together.
        end_with_the_leader()
        _train_here(Path(os.environ[MEMBER]), run, int(seed))
        return
    target = Path(f"out/models/{run}/seed-{seed}")
    if not CellPlan.read(plan_path(f"cells/{run}/seed-{seed}")).trains:
        # DVC's matrix has a stage for every run and seed, and each must leave its output.
        write_text(target / "left-out.txt", "seeds_by_run leaves this seed out.\n")
        return
    model = train(run, int(seed), deliver_to=target, use=partial(_predict_ahead, run, int(seed)))
    if cause := ModelRecord.read(model).diverged:
        warn(
            f"{run} seed {seed} diverged: {cause}. It will be left out of the results. Try a "
            "lower recipe.learning_rate or coefficient, or set recipe.clip_norm."
        )


if __name__ == "__main__":
    run_stage(main)
