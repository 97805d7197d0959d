"""The list of `calibrant`'s commands, in the order in which `--help` shows them."""

import typer

from calibrant.cli import model_commands, study_commands

app = typer.Typer(
    help="Which method makes a classifier's confidence trustworthy?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(study_commands.init)
app.command()(study_commands.run)
app.command()(study_commands.upgrade)
app.command()(study_commands.doctor)
app.command()(model_commands.audit)
app.command()(model_commands.export)
app.command()(model_commands.predict)
app.command(rich_help_panel="For dvc.yaml")(study_commands.stage)
