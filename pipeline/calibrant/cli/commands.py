"""The list of `calibrant`'s commands, in the order in which `--help` shows them."""

from typing import Annotated

import typer

from calibrant.cli import model_commands, served_commands, study_commands
from calibrant.installation import build

app = typer.Typer(
    help="Which method makes a classifier's confidence trustworthy?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"Calibrant {build()}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the build, and exit.")
    ] = False,
) -> None:
    pass


app.command()(study_commands.init)
app.command()(study_commands.run)
app.command()(study_commands.upgrade)
app.command()(study_commands.doctor)
app.command()(model_commands.audit)
app.command()(model_commands.export)
app.command()(served_commands.predict)
app.command()(served_commands.monitor)
app.command(rich_help_panel="For dvc.yaml")(study_commands.stage)
