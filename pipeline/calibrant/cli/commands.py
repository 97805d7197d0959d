"""The commands and their options. Each imports what it needs, so that `--help` is quick."""

import shlex
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calibrant.cli.main import find_study
from calibrant.errors import CalibrantError

if TYPE_CHECKING:
    from calibrant.launch.forecast import Forecast

app = typer.Typer(
    help="Which method makes a classifier's confidence trustworthy?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="The study to start from; a wrong name lists all.")
    ] = "digits",
    data: Annotated[
        str | None, typer.Option(metavar="PATH", help="A local copy of the data, not a download.")
    ] = None,
    ood: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PATH", help="An OOD set, replacing the preset's. Repeatable."),
    ] = None,
) -> None:
    """Make a new study: a git and DVC repository with its own copy of the code."""
    from calibrant.cli.new_study import create_study

    create_study(folder, preset, data, ood or [])
    print(f"Made the study {folder} from the preset {preset}. To run it:\n")
    print(f"    cd {shlex.quote(str(folder))} && calibrant run")


@app.command()
def run(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would train and why; change nothing.")
    ] = False,
) -> None:
    """Check params.yaml, run `dvc repro`, and print the results."""
    from calibrant.config.study import load_study
    from calibrant.launch.repro import reproduce, require_repository

    root = find_study(Path.cwd())
    if root is None:
        raise CalibrantError(
            f"{Path.cwd()} is not in a study. Change to one, or make one with `calibrant init DIR`."
        )
    require_repository(root)
    study = load_study(root)
    if not dry_run:
        raise typer.Exit(reproduce(root, study))

    from calibrant.launch.forecast import forecast

    print(_describe(forecast(root, study)))


def _describe(forecasts: "list[Forecast]") -> str:
    seeds = defaultdict(list)
    for each in forecasts:
        if each.action == "train":
            seeds[each.run, each.reason].append(str(each.seed))
    actions = [each.action for each in forecasts]
    lines = [f"{actions.count('train')} of {len(actions)} models would train" + ".:"[bool(seeds)]]
    width = max((len(name) for name, _ in seeds), default=0)
    lines += [
        f"  {name:{width}}  seed{'s' * (len(listed) > 1)} {', '.join(listed)}: {reason}"
        for (name, reason), listed in seeds.items()
    ]
    lines.append(f"Up to date: {actions.count('keep')}.")
    lines.append(f"To restore from DVC's cache: {actions.count('restore')}.")
    return "\n".join(lines)
