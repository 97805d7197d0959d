"""Try the user's own files on a few samples. The first job that trains starts this, and DVC not."""

import tempfile
from pathlib import Path

from calibrant.analysis.plans import CalibratePlan
from calibrant.errors import CalibrantError, explain
from calibrant.io.storage.files import write_text
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import PredictPlan, TrainingPlan
from calibrant.plugin_faults import fault_in_own_files
from calibrant.run.trial import Trial, due_trials
from calibrant.run.trial.of_a_run import try_run
from calibrant.run.trial.of_the_analysis import try_analysis
from calibrant.study.guard import plan_path
from stages import run_stage


def main() -> None:
    train = Samples.load(Path("data/split/train.npz"))
    for trial in due_trials():
        with tempfile.TemporaryDirectory() as folder:
            try:
                _try(trial, train, Path(folder))
            except Exception as error:
                raise CalibrantError(_message(trial, error)) from error
        write_text(trial.stamp, "")


def _try(trial: Trial, train: Samples, folder: Path) -> None:
    if trial.run is None:
        plan = CalibratePlan.read(plan_path("calibrate"))
        try_analysis(plan, trial.files, len(train.classes), folder)
    else:
        settings = PredictPlan.read(plan_path(f"predict/{trial.run}")).parts
        try_run(TrainingPlan.read(plan_path(f"train/{trial.run}")), settings, train, folder)


def _message(trial: Trial, error: Exception) -> str:
    """The user's line that failed, or else at least the files that were being tried."""
    if located := fault_in_own_files(error, [Path(file).absolute() for file in trial.files]):
        return located
    cause = explain(error) or f"{type(error).__name__}: {error}".strip().partition("\n")[0]
    is_located = any(cause.startswith(file) for file in trial.files)
    return cause if is_located else f"{', '.join(trial.files)}: {cause}"


if __name__ == "__main__":
    run_stage(main)
