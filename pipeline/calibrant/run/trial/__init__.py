"""Tries the user's own files on a few samples before any model trains, so that a fault shows early.

Otherwise a slip in `predict`, or in a metric, would show only after hours of training. This file
finds what is yet to be tried, and `stages/trial.py` tries it on the CPU, in a process of its own.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from calibrant.analysis.plans import CalibratePlan, EvaluatePlan, RunsPlan
from calibrant.errors import ERROR, CalibrantError
from calibrant.installation import PACKAGE_FOLDER, holds_the_library, stage_module
from calibrant.io.storage.digests import text_digest
from calibrant.io.storage.locks import SCRATCH
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.plugins import KINDS, files_of_study
from calibrant.run.jobs import ERROR_MESSAGE
from calibrant.study.guard import plan_path

SWITCH = "CALIBRANT_TRIAL"
PASSED = SCRATCH / "trials"


@dataclass(frozen=True)
class Trial:
    """One `run`, or with None the calibrators, detectors and metrics. `files` are the user's."""

    run: str | None
    files: list[str]
    stamp: Path  # It exists once the trial has passed with this very code and these settings.


def try_own_files(announce: Callable[[], None] = lambda: None) -> None:
    """Raise if a file of the user's fails its trial. The study's plans and sets must be current."""
    if os.environ.get(SWITCH) == "0" or not due_trials():
        return
    announce()
    done = subprocess.run(
        [sys.executable, "-m", *stage_module("trial")],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "CALIBRANT_DEVICE": "cpu"},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        messages = ERROR_MESSAGE.findall(done.stderr)
        cause = messages[-1] if messages else done.stderr.strip().removeprefix(ERROR)
        raise CalibrantError(
            f"{cause or f'a trial ended with status {done.returncode}.'}\n  This showed in a trial "
            f"of your files on a few samples, on the CPU. If only that is at fault, set {SWITCH}=0."
        )


def due_trials() -> list[Trial]:
    own = _own_files()
    if not own:
        return []
    runs = RunsPlan.read(plan_path("runs"))
    trained = [run for row in runs.rows for run in row.run_names if run not in runs.imports]
    trials = []
    for run in trained:
        code = TrainingPlan.read(plan_path(f"train/{run}")).code
        trials.append(_trial(run, own & code.keys(), [f"train/{run}", f"predict/{run}"]))
    code = CalibratePlan.read(plan_path("calibrate")).code
    code |= EvaluatePlan.read(plan_path("evaluate")).code
    # First, since it needs no torch and so is the quickest.
    trials.insert(0, _trial(None, own & code.keys(), ["calibrate", "evaluate"]))
    return [each for each in trials if each.files and not each.stamp.exists()]


def _trial(run: str | None, files: set[str], plans: list[str]) -> Trial:
    content = b"".join(plan_path(name).read_bytes() for name in plans)
    return Trial(run, sorted(files), PASSED / text_digest(content))


def _own_files() -> set[str]:
    """Their paths in the study. In a checkout, they are the plug-ins that are not yet committed."""
    if not holds_the_library(Path()):
        return {(PACKAGE_FOLDER / name).as_posix() for name in files_of_study(Path())}
    folders = [str(PACKAGE_FOLDER / folder) for folder in KINDS]
    changed = _git("diff", "--name-only", "--relative", "HEAD", "--", *folders)
    if changed is None:  # Nothing is committed, so nothing tells the user's files apart.
        return set()
    new = _git("ls-files", "--others", "--exclude-standard", "--", *folders) or set()
    return changed | new


def _git(*arguments: str) -> set[str] | None:
    done = subprocess.run(["git", *arguments], capture_output=True, text=True, errors="replace")
    return None if done.returncode else set(done.stdout.splitlines())
