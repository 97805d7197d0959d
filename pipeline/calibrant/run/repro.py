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

from calibrant.analysis.results import Evaluation
from calibrant.errors import CalibrantError, Fault
from calibrant.io.storage.dataclass_files import read_dataclass
from calibrant.io.storage.locks import SCRATCH, taking_turns
from calibrant.machine.libraries import TRAINING_LIBRARIES
from calibrant.report.tables.markdown import closing_text, print_text
from calibrant.run.display import Progress, open_display
from calibrant.run.doctor.disk import check_locks, study_place, write_fault
from calibrant.run.dvc_process import DvcError, dvc_repro
from calibrant.run.forecast import forecast, stale_imports, stale_predictions
from calibrant.run.jobs import Job, run_jobs
from calibrant.run.local import LocalMachine
from calibrant.run.repair import repair_study
from calibrant.run.scratch import RECORD_ONLY, forget_recorded
from calibrant.run.slurm import SlurmMachine
from calibrant.run.trial import try_own_files
from calibrant.run.until_decided import add_seeds
from calibrant.study.guard import PLAN_FOLDER
from calibrant.study.plans import plan_files
from calibrant.study.recorded import train_stage
from calibrant.study.settings.study import Study, load_study
from calibrant.study.watched import forget_missing


def require_repository(root: Path) -> None:
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        raise CalibrantError(f"{root} is not in a git repository, which DVC needs. Run `git init`.")


def reproduce(root: Path, machine: LocalMachine | SlurmMachine, until_decided: bool) -> int:
    """Bring the study up to date, print its results, and return the exit status."""
    os.chdir(root)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a lost connection stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    _check_the_disk(root)
    try:
        with (
            taking_turns(SCRATCH / "launcher", "the other `calibrant run` in this study to end"),
            open_display() as progress,
        ):
            repair_study(root)
            if until_decided:
                add_seeds(root, lambda each: _bring_up_to_date(each, machine, progress, "evaluate"))
            _bring_up_to_date(load_study(root), machine, progress)
    except DvcError as failed:
        # On a full disk, DVC may speak only of a file of its own that it can no longer read.
        _check_the_disk(root)
        return failed.status
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from here.", file=sys.stderr)
        return 130
    evaluation = read_dataclass(root / "out/evaluation.json", Evaluation)
    print_text(f"\n{closing_text(evaluation, progress.said)}")
    print("The report is results/report.html, and the main tables are in results/summary.md.")
    return 0


def _check_the_disk(root: Path) -> None:
    """Run `calibrant doctor`'s quick checks. The GPUs are checked before the first job."""
    finding = write_fault(place := study_place(root)) or check_locks(place)
    if finding.level == "FAILED":
        raise CalibrantError(str(Fault(finding.text, finding.fix)))


def _bring_up_to_date(
    study: Study, machine: LocalMachine | SlurmMachine, progress: Progress, *targets: str
) -> None:
    os.environ.pop(RECORD_ONLY, None)
    if isinstance(machine, LocalMachine) and study.runs and not Path("out/models").exists():
        # Every run will train, so its libraries can load while the data is read.
        machine.prepare(_libraries(study, {run.name.text for run in study.runs}))
    _plan_and_split(study, progress)
    imports, jobs = _import_jobs(study), _model_jobs(study, progress)
    try_own_files(lambda: progress.show_step("Trying your own files"))
    if jobs or imports:
        machine.prepare(_libraries(study, {job.run for job in jobs}))
        if isinstance(machine, LocalMachine) and any(job.needs_torch for job in imports + jobs):
            machine.check()
    if study.imports:
        # First, so that a mistake in one shows before any training.
        if imports:
            run_jobs(imports, machine, progress)
        if any(job.state == "failed" for job in imports):
            raise _failure(imports)
        dvc_repro(progress, "--single-item", "imports")
    if jobs:
        run_jobs(jobs, machine, progress)
    if machine.chooses_devices:
        os.environ[RECORD_ONLY] = "1"
    if any(job.state == "failed" for job in jobs):
        _record_the_rest(jobs, progress)
    dvc_repro(progress, *targets)
    forget_recorded()


def _plan_and_split(study: Study, progress: Progress) -> None:
    forget_missing(study.code.root)
    if PLAN_FOLDER.is_dir() and not _is_planned(study):
        # By force, because DVC cannot see that another Calibrant was installed, or that a file has
        # appeared outside the folders that it watches.
        dvc_repro(progress, "--force", "--single-item", "plan")
    dvc_repro(progress, "split")
    if not _is_planned(study):
        # DVC has restored earlier plans from its run cache.
        dvc_repro(progress, "--force", "--single-item", "plan")
        dvc_repro(progress, "split")


def _import_jobs(study: Study) -> list[Job]:
    """A job for each imported checkpoint that must predict again."""
    return [
        Job(row.name, seed, trains=False, is_import=True)
        for row in stale_imports(study)
        for seed, member in enumerate(row.members)
        if member.modality
    ]


def _model_jobs(study: Study, progress: Progress) -> list[Job]:
    """Let DVC restore the models that it can, and return a job for each that needs more work."""
    models = forecast(study)
    quick = [each for each in models if each.action in ("restore", "leave out")]
    if quick:
        dvc_repro(progress, "--single-item", *(train_stage(each.run, each.seed) for each in quick))
    models = [each for each in models if each.action != "leave out"]
    training = {each.run for each in models if each.action == "train"}
    others = [run.name.text for run in study.runs if run.name.text not in training]
    stale = training | stale_predictions(study, others)
    runs, jobs = {run.name.text: run for run in study.runs}, []
    for each in models:
        if each.run in stale:
            run, trains = runs[each.run], each.action == "train"
            epochs = run.recipe.get("epochs", 1) if trains else 1
            jobs.append(
                Job(each.run, each.seed, trains, needs_torch=run.needs_torch, epochs=epochs)
            )
    return jobs


def _record_the_rest(jobs: list[Job], progress: Progress) -> NoReturn:
    """After a failure, have DVC record what the other jobs made, and then report the failure."""
    failed_runs = {job.run for job in jobs if job.state == "failed"}
    finished_runs = dict.fromkeys(job.run for job in jobs if job.run not in failed_runs)
    stages = [train_stage(job.run, job.seed) for job in jobs if job.trains and job.state == "done"]
    stages += [f"predict@{run}" for run in finished_runs]
    if stages:
        with suppress(DvcError):
            dvc_repro(progress, "--single-item", *stages)
    raise _failure(jobs)


def _failure(jobs: list[Job]) -> CalibrantError:
    failed = [job for job in jobs if job.state == "failed"]
    lines = [f"  {job.title}: {job.cause}\n    See {job.log}" for job in failed]
    return CalibrantError(
        f"{len(failed)} of {len(jobs)} jobs failed. What the others made is kept.\n"
        + "\n".join(lines)
    )


def _libraries(study: Study, runs: set[str]) -> list[str]:
    """The modules of torch and the like that these runs import, for their jobs to share."""
    modules = [module for run in study.runs if run.name.text in runs for module in run.modules]
    needed = study.code.libraries(modules)
    if study.imports and any(member.modality for row in study.imports for member in row.members):
        needed.add("torch")
    return sorted(name for name in needed if name.partition(".")[0] in TRAINING_LIBRARIES)


def _is_planned(study: Study) -> bool:
    """Whether the plans on the disk are those that `plan` would write now."""
    files = plan_files(study).items()
    return all(path.is_file() and path.read_bytes() == text.encode() for path, text in files)
