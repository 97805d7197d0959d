"""The commands that make, run and upgrade a study, with their options.

Each imports what it needs only when it runs, so that `--help` is quick.
"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from calibrant.errors import CalibrantError, warn
from calibrant.study.finding import current_study, enclosing_study

if TYPE_CHECKING:
    from calibrant.study.settings.study import Study


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    preset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The study to start from; a wrong name lists all. By default the one that suits "
            "--data, or else digits.",
        ),
    ] = None,
    data: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Your own data, or a local copy of the preset's."),
    ] = None,
    ood: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PATH", help="An OOD set, replacing the preset's. Repeatable."),
    ] = None,
) -> None:
    """Make a new study: a git and DVC repository that pins this Calibrant."""
    from calibrant.study.new_study import create_study
    from calibrant.study.pin import uncommitted_code_warning
    from calibrant.study.presets import DEFAULT_PRESET, suitable_preset
    from calibrant.study.settings.study import load_study

    reason = ""
    if preset is None and data is not None:
        holds, preset = suitable_preset(data)
        reason = f", since the data holds {holds}. For another, give --preset"
    preset = DEFAULT_PRESET if preset is None else preset
    create_study(folder, preset, data, ood or [])
    print(f"Made the study {folder} from the preset {preset}{reason}.", flush=True)
    if warning := uncommitted_code_warning():
        warn(warning)
    try:
        if data is not None:
            _show_data(load_study(folder))
        print("To run it:\n")
    except (CalibrantError, OSError) as question:
        print(f"Before it can run, this needs your answer:\n\n{question}\n\nThen:\n")
    print(f"    cd {shlex.quote(str(folder))} && calibrant run")


def _slurm(metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Slurm", **limits)


def run(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would train and why; change nothing.")
    ] = False,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Forecast time, memory and disk; train nothing.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print that forecast as JSON.")] = False,
    until_decided: Annotated[
        bool, typer.Option("--until-decided", help="Add seeds where they can change the verdict.")
    ] = False,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Runs at a time; by default one a GPU named."),
    ] = None,
    gpus: Annotated[
        str | None, typer.Option(metavar="0,1", help="The GPUs to use; by default, free ones.")
    ] = None,
    processes: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="GPUs, or CPU processes, for each run.")
    ] = None,
    slurm: Annotated[
        bool, typer.Option("--slurm", help="Submit each run as a job.", rich_help_panel="Slurm")
    ] = False,
    slurm_partition: Annotated[str | None, _slurm("NAME", "By default the cluster's.")] = None,
    slurm_time: Annotated[
        int | None, _slurm("MINUTES", "Until it is requeued; 240.", min=1)
    ] = None,
    slurm_gpus: Annotated[
        str | None, _slurm("[TYPE:]N", "For each job; --processes, or 1.")
    ] = None,
    slurm_cpus: Annotated[int | None, _slurm("N", "For each job; 4 a GPU, or 1.", min=1)] = None,
    slurm_memory: Annotated[str | None, _slurm("SIZE", "For each job, as in 32G.")] = None,
    slurm_option: Annotated[
        list[str] | None, _slurm("KEY=VALUE", "Any other option of sbatch. Repeatable.")
    ] = None,
) -> None:
    """Check params.yaml, bring the study up to date, and print the results."""
    from calibrant.cli.dry_run import describe_forecast
    from calibrant.machine.processes import process_count
    from calibrant.plugins import study_files
    from calibrant.run.forecast import forecast
    from calibrant.run.local import LocalMachine
    from calibrant.run.repro import reproduce, require_repository
    from calibrant.run.slurm import SlurmMachine, SlurmOptions
    from calibrant.run.until_decided import outlook
    from calibrant.study.pin import pin_warning
    from calibrant.study.settings.study import load_study

    if as_json and not estimate:
        raise CalibrantError("--json needs --estimate.")
    if dry_run and estimate:
        raise CalibrantError("give --dry-run or --estimate, not both. Neither trains anything.")
    root = current_study()
    require_repository(root)
    study = load_study(root)
    other_build = pin_warning(root)
    if other_build:
        warn(other_build)
    if dry_run:
        _show_data(study)
        print(outlook(study)[1] if until_decided else describe_forecast(forecast(study)))
        if study.imports:
            print(f"Imported, with no training: {', '.join(each.name for each in study.imports)}.")
        return
    options = SlurmOptions(
        slurm_partition, slurm_time, slurm_gpus, slurm_cpus, slurm_memory, slurm_option
    )
    if slurm and gpus is not None:
        raise CalibrantError("--gpus names this machine's GPUs. With --slurm, use --slurm-gpus.")
    if not slurm and options != SlurmOptions():
        raise CalibrantError("the options that begin with --slurm- need --slurm.")
    each = processes or process_count()
    machine = SlurmMachine(jobs, options, each) if slurm else LocalMachine(jobs, gpus, each)
    if estimate:
        from calibrant.cli.estimate import print_estimate

        print_estimate(study, machine.capacity(), until_decided, as_json)
        return
    if other_build:
        print(describe_forecast(forecast(study)), flush=True)
    # The closing lines may speak of a metric of the user's own.
    with study_files(root):
        status = reproduce(root, machine, until_decided)
    raise typer.Exit(status)


def upgrade(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would change; change nothing.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Set edited library files aside, as FILE.mine.")
    ] = False,
) -> None:
    """Move the study to the installed Calibrant, keeping its models and your own files."""
    from calibrant.run.upgrade import upgrade_study

    print("\n".join(upgrade_study(enclosing_study(), dry_run, force)))


def stage(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The stage, such as train.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="Its run, seed or set.")] = None,
) -> None:
    """Run one stage of the pipeline. `dvc repro` calls this."""
    from calibrant.run.stage_scripts import run_stage_script

    run_stage_script(name, arguments or [])


def doctor() -> None:
    """Check this machine's GPUs, disks, locks, model hub and Slurm, and say how to fix them."""
    from calibrant.cli.doctor import show_findings

    raise typer.Exit(show_findings())


def _show_data(study: "Study") -> None:
    from calibrant.report.notation import one_line
    from calibrant.report.tables.markdown import print_text
    from calibrant.run.data_preview import describe_data

    print_text("\n".join(map(one_line, describe_data(study))))
