"""The commands and their options. Each imports what it needs, so that `--help` is quick."""

import shlex
from collections import defaultdict
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from calibrant.errors import CalibrantError, warn
from calibrant.plugins import study_files
from calibrant.study.finding import current_study, enclosing_study, find_study, has_an_old_copy

if TYPE_CHECKING:
    from calibrant.run.forecast import Forecast
    from calibrant.study.settings.study import Study

app = typer.Typer(
    help="Which method makes a classifier's confidence trustworthy?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


class Kind(StrEnum):
    logits = "logits"
    probabilities = "probabilities"


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="The study to start from; a wrong name lists all.")
    ] = "digits",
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
    from calibrant.study.settings.study import load_study

    create_study(folder, preset, data, ood or [])
    print(f"Made the study {folder} from the preset {preset}.", flush=True)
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


@app.command()
def run(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would train and why; change nothing.")
    ] = False,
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
    from calibrant.machine.processes import process_count
    from calibrant.run.forecast import forecast
    from calibrant.run.local import LocalMachine
    from calibrant.run.repro import reproduce, require_repository
    from calibrant.run.slurm import SlurmMachine, SlurmOptions
    from calibrant.run.until_decided import outlook
    from calibrant.study.pin import pin_warning
    from calibrant.study.settings.study import load_study

    root = current_study()
    require_repository(root)
    study = load_study(root)
    other_build = pin_warning(root)
    if other_build:
        warn(other_build)
    if dry_run:
        _show_data(study)
        print(outlook(study)[1] if until_decided else _describe(forecast(study)))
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
    if other_build:
        print(_describe(forecast(study)), flush=True)
    each = processes or process_count()
    machine = SlurmMachine(jobs, options, each) if slurm else LocalMachine(jobs, gpus, each)
    raise typer.Exit(reproduce(root, machine, until_decided))


@app.command()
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


@app.command(rich_help_panel="For dvc.yaml")
def stage(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The stage, such as train.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="Its run, seed or set.")] = None,
) -> None:
    """Run one stage of the pipeline. `dvc repro` calls this."""
    from calibrant.run.stage_scripts import run_stage_script

    run_stage_script(name, arguments or [])


@app.command()
def doctor() -> None:
    """Check this machine's GPUs, disks, locks, model hub and Slurm, and say how to mend them."""
    from calibrant.cli.doctor import show_findings

    raise typer.Exit(show_findings())


def _column(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Columns, if it asks")


def _promise(text: str, metavar: str = "SHARE") -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Promises")


Guaranteed = Annotated[float | None, _promise("Certify that this share of answers is right: 0.95.")]
Recalls = Annotated[
    list[str] | None,
    _promise(
        "Certify that this share of a class, or of each, is never answered as another: fraud=0.9.",
        "[CLASS=]SHARE",
    ),
]
Precisions = Annotated[
    list[str] | None,
    _promise(
        "Certify that this share of the answers that name a class, or each, is right: fraud=0.9.",
        "[CLASS=]SHARE",
    ),
]
Risk = Annotated[float | None, _promise("The chance that any of these is false; 0.05 by default.")]


@app.command()
def audit(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="[NAME=]FILE...",
            help="Logits, probabilities or top labels. Several are compared with the first, and a "
            "repeated NAME is another seed.",
        ),
    ],
    labels: Annotated[Path | None, _file("The true labels, if FILE has none.")] = None,
    validation: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]FILE", help="Other predictions, to fit a calibrator on."),
    ] = None,
    validation_labels: Annotated[Path | None, _file("Their labels.")] = None,
    calibrator: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="ts, svs, sms, platt or isotonic; cross-fitted without --validation. Repeatable.",
        ),
    ] = None,
    sets: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="Measure prediction sets of this coverage, such as 0.9."
        ),
    ] = None,
    ood: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME:]SET=FILE", help="Predictions on an OOD set. Repeatable."),
    ] = None,
    kind: Annotated[
        Kind | None, typer.Option(help="What the numbers are, where that is not plain.")
    ] = None,
    label_column: Annotated[str | None, _column("C", "The true labels.")] = None,
    score_columns: Annotated[
        str | None, _column("A,B", "The scores, by class. Also FIRST..LAST, or A=CLASS.")
    ] = None,
    predicted_column: Annotated[
        str | None, _column("C", "The predicted labels, where the score is their confidence.")
    ] = None,
    bins: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="For ECE.")] = 15,
    as_json: Annotated[bool, typer.Option("--json", help="Print every metric as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the HTML report and figures here.")
    ] = None,
    guarantee: Guaranteed = None,
    recall: Recalls = None,
    precision: Precisions = None,
    risk: Risk = None,
    save: Annotated[
        Path | None, _promise("Save the calibrator and the promises, for `predict`.", "DIR")
    ] = None,
) -> None:
    """Judge the saved predictions of any model, or compare several."""
    from calibrant.analysis.audit.arguments import read_audit
    from calibrant.analysis.audit.judging import Options
    from calibrant.cli.audit import show_audit
    from calibrant.export.folder import require_unused
    from calibrant.io.predictions.readings import Declared
    from calibrant.posthoc.decisions import Promises, parse_shares

    by_class = parse_shares("recall", recall), parse_shares("precision", precision)
    asked = Promises(guarantee, risk, None, sets, *by_class)
    names = [*dict.fromkeys(calibrator or ())]
    if save:
        require_unused(save)
    columns = Declared(label_column, score_columns, predicted_column)
    needs_a_fit = bool(save and (validation or not asked))
    options = Options(kind.value if kind else None, bins, names, sets, columns, needs_a_fit)
    study = find_study(Path.cwd())
    if study and has_an_old_copy(study):
        study = None
    with study_files(study) if study else nullcontext():
        validations = validation or [], validation_labels
        found = read_audit((files, labels), validations, ood or [], options)
        show_audit(found, as_json, report, asked, save, study)


def _estimate(text: str) -> Any:
    return typer.Option(
        metavar="SHARE", help=text, rich_help_panel="Estimates, without a guarantee"
    )


@app.command()
def export(
    row: Annotated[
        str, typer.Argument(metavar="ROW", help="`best` on validation data, or a row, as per+ts.")
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="By default the best on validation data.")
    ] = None,
    onnx: Annotated[
        bool, typer.Option("--onnx", help="Add model.onnx, which needs ONNX Runtime alone.")
    ] = False,
    guarantee: Guaranteed = None,
    recall: Recalls = None,
    precision: Precisions = None,
    risk: Risk = None,
    unfamiliar: Annotated[
        float | None, _promise("Flag strange inputs, and at most this share of others: 0.05.")
    ] = None,
    detector: Annotated[
        str | None, _promise("For --unfamiliar; combined_centres by default.", "NAME")
    ] = None,
    sets: Annotated[
        float | None, _promise("Add sets of classes, of which this share is right: 0.9.")
    ] = None,
    certify_on: Annotated[
        Path | None, _promise("Labelled data to certify on; by default the test set.", "PATH")
    ] = None,
    coverage: Annotated[float | None, _estimate("How many to answer; 0.9 by default.")] = None,
    accuracy: Annotated[float | None, _estimate("Or how many answers should be right.")] = None,
) -> None:
    """Write a row's model into a folder of its own, with thresholds and a model card."""
    from calibrant.analysis.imported_predictions import read_labelled
    from calibrant.cli.deploy import export_row
    from calibrant.export.request import Request
    from calibrant.posthoc.decisions import Promises, parse_shares

    by_class = parse_shares("recall", recall), parse_shares("precision", precision)
    asked = Promises(guarantee, risk, unfamiliar, sets, *by_class)
    root = current_study()
    with study_files(root):
        request = Request(asked, certify_on, detector, onnx, read_labelled)
        export_row(root, row, folder, seed, coverage, accuracy, request)


@app.command()
def predict(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="What `export` or `audit --save` wrote.")
    ],
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Images, texts, tables or folders.")
    ],
    output: Annotated[Path | None, _file("Write the CSV here instead of printing it.")] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column for each class.")
    ] = False,
    status: Annotated[
        bool, typer.Option("--status", help="Add the status, if the export does not by itself.")
    ] = False,
    text_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="A table's column of texts.")
    ] = None,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Run the export's own code.")
    ] = False,
) -> None:
    """Classify files with an exported model: answer, unsure, unfamiliar or unreadable."""
    from calibrant.cli.predict import Columns, predict_files

    columns = Columns(probabilities, status)
    raise typer.Exit(predict_files(folder, inputs, output, columns, text_column, trust_code))


def _show_data(study: "Study") -> None:
    from calibrant.report.tables.classes import one_line
    from calibrant.report.tables.markdown import print_text
    from calibrant.run.data_preview import describe_data

    print_text("\n".join(map(one_line, describe_data(study))))


def _describe(forecasts: "list[Forecast]") -> str:
    seeds = defaultdict(list)
    for each in forecasts:
        if each.action == "train":
            seeds[each.run, each.reason].append(str(each.seed))
    actions = [each.action for each in forecasts if each.action != "leave out"]
    lines = [f"{actions.count('train')} of {len(actions)} models would train" + ".:"[bool(seeds)]]
    width = max((len(name) for name, _ in seeds), default=0)
    lines += [
        f"  {name:{width}}  seed{'s' * (len(listed) > 1)} {', '.join(listed)}: {reason}"
        for (name, reason), listed in seeds.items()
    ]
    lines.append(f"Up to date: {actions.count('keep')}.")
    lines.append(f"To restore from DVC's cache: {actions.count('restore')}.")
    return "\n".join(lines)
