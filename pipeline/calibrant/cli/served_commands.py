"""The commands that apply an exported model and watch over it, with their options.

Each imports what it needs only when it runs, so that `--help` is quick.
"""

from pathlib import Path
from typing import Annotated

import typer


def predict(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="What `export` or `audit --save` wrote.")
    ],
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Images, texts, tables or folders.")
    ],
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the CSV here instead of printing it.")
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column for each class.")
    ] = False,
    status: Annotated[
        bool, typer.Option("--status", help="Add the status, if the export does not by itself.")
    ] = False,
    text_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="A table's column of texts.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Copy a table's column, such as a date. Repeatable."),
    ] = None,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Run the export's own code.")
    ] = False,
) -> None:
    """Classify files with an exported model: answer, unsure, unfamiliar or unreadable."""
    from calibrant.cli.predict import Columns, predict_files

    columns = Columns(probabilities, status, keep or [])
    raise typer.Exit(predict_files(folder, inputs, output, columns, text_column, trust_code))


def monitor(
    folder: Annotated[Path, typer.Argument(metavar="MODEL", help="The export that was served.")],
    logs: Annotated[
        list[Path],
        typer.Argument(
            metavar="LOG...",
            help="`predict`'s output, with a column `label` where labels are known. Also folders "
            "of it, and files with the columns `input` and `label`.",
        ),
    ],
    label_column: Annotated[
        str | None, typer.Option(metavar="C", help="The true labels, if not `label`.")
    ] = None,
    time_column: Annotated[
        str | None, typer.Option(metavar="C", help="The times, if not `date` or the like.")
    ] = None,
    risk: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The chance of a false alarm; by default the export's."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a page with the course over time.")
    ] = None,
) -> None:
    """Say whether a model still keeps its promises. It exits with 3 if not, or on drift."""
    from calibrant.cli.monitor import monitor_files
    from calibrant.export.monitoring.columns import Declared

    declared = Declared(label_column, time_column)
    raise typer.Exit(monitor_files(folder, logs, declared, risk, as_json, report))
