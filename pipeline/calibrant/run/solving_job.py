"""Fitting a solved model into a scratch folder. It needs torch only for a frozen backbone."""

from dataclasses import replace
from pathlib import Path

from calibrant.installation import build
from calibrant.io.storage.files import write_json
from calibrant.io.storage.layout import MODEL_RECORD
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.training.solving import solve_run


def solve_into(result: Path, plan: TrainingPlan, seed: int, data_files: list[Path]) -> None:
    train, validation = map(Samples.load, data_files)
    if plan.model.frozen:
        from calibrant.machine.devices import choose_threads, use_device
        from calibrant.training.pretrained.solved_head import solve_head

        choose_threads()
        solver, record = solve_head(plan, seed, train, validation, use_device())
    else:
        solver, record = solve_run(plan, seed, train, validation)
    solver.save(result)
    write_json(result / MODEL_RECORD, replace(record, calibrant=build()).to_json())
    print(f"{plan.run} was solved in {record.seconds:.1f} s.", flush=True)
