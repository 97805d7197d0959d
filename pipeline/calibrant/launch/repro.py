"""`calibrant run`: the stale runs side by side, and then `dvc repro` to record them.

DVC runs one stage at a time. So jobs leave their results in scratch folders, named by what they
depend on, and DVC's own stages then find them there. Nothing is ever committed on trust.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from calibrant.config.outside_weights import OutsideDigests
from calibrant.config.plans import PLAN_FOLDER
from calibrant.config.study import Study, load_study
from calibrant.errors import CalibrantError
from calibrant.launch.dvc_process import DvcError, dvc_repro
from calibrant.launch.forecast import forecast, stale_predictions
from calibrant.launch.jobs import Job, run_jobs
from calibrant.launch.local import LocalMachine
from calibrant.launch.slurm import SlurmMachine
from calibrant.launch.view import open_view
from calibrant.reporting.tables.markdown import print_summary
from calibrant.runtime.scratch import FOLDER, RECORD_ONLY, taking_turns
from calibrant.storage.files import read_json

# Beside torch, by the model that needs them.
SLOW_IMPORTS = {
    **dict.fromkeys(("vit", "point_vit", "timm"), "timm"),
    **dict.fromkeys(("encoder", "image_encoder"), "transformers.modeling_utils"),
}


def require_repository(root: Path) -> None:
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        raise CalibrantError(f"{root} is not in a git repository, which DVC needs. Run `git init`.")


def reproduce(root: Path, machine: LocalMachine | SlurmMachine) -> int:
    """Returns the exit status."""
    os.chdir(root)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a lost connection stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        with taking_turns(FOLDER / "launcher", "the other `calibrant run` in this study to end"):
            _bring_up_to_date(root, load_study(root), machine)
    except DvcError as failed:
        return failed.status
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from here.", file=sys.stderr)
        return 130
    print_summary(read_json(root / "out/evaluation.json"))
    print("The report is results/report.html. Tables and figures are in folders beside it.")
    return 0


def _bring_up_to_date(root: Path, study: Study, machine: LocalMachine | SlurmMachine) -> None:
    if _outside_weights_changed(root, study):
        # DVC does not track them, and would skip `plan` or restore it from its run cache.
        dvc_repro("--force", "--single-item", "plan")
    dvc_repro("split")
    models = forecast(root, study)
    if restorable := [_stage(each.run, each.seed) for each in models if each.action == "restore"]:
        dvc_repro("--single-item", *restorable)
    training = {each.run for each in models if each.action == "train"}
    others = [run.name.text for run in study.runs if run.name.text not in training]
    stale = training | stale_predictions(root, study, others)
    jobs = [
        Job(each.run, each.seed, each.action == "train") for each in models if each.run in stale
    ]
    if jobs:
        machine.prepare(_libraries(study, stale))
        with open_view() as view:
            run_jobs(jobs, machine, view)
    if machine.chooses_devices:
        os.environ[RECORD_ONLY] = "1"
    if any(job.state == "failed" for job in jobs):
        _record_the_rest(jobs)
    dvc_repro()


def _record_the_rest(jobs: list[Job]) -> NoReturn:
    failed = [job for job in jobs if job.state == "failed"]
    stages = [_stage(job.run, job.seed) for job in jobs if job.trains and job.state == "done"]
    whole = dict.fromkeys(job.run for job in jobs if all(job.run != each.run for each in failed))
    with suppress(DvcError):
        if stages := [*stages, *(f"predict@{run}" for run in whole)]:
            dvc_repro("--single-item", *stages)
    lines = [f"  {job.title}: {job.cause}\n    See {job.log}" for job in failed]
    raise CalibrantError(
        f"{len(failed)} of {len(jobs)} jobs failed. What the others made is kept.\n"
        + "\n".join(lines)
    )


def _stage(run: str, seed: int) -> str:
    return f"train@{run}-{seed}"


def _libraries(study: Study, runs: set[str]) -> list[str]:
    models = {run.model["name"] for run in study.runs if run.name.text in runs}
    return ["torch", *(SLOW_IMPORTS[name] for name in models & SLOW_IMPORTS.keys())]


def _outside_weights_changed(root: Path, study: Study) -> bool:
    digests = OutsideDigests(root)
    for run in study.runs:
        plan_file = root / PLAN_FOLDER / "train" / f"{run.name.text}.json"
        now = digests.of(run.model)
        if now and not (plan_file.is_file() and read_json(plan_file).get("outside") == now):
            return True
    return False
