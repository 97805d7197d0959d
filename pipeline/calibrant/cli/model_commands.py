"""The commands that judge and export a model, with their options.

Each imports what it needs only when it runs, so that `--help` is quick.
"""

from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from calibrant.plugins import study_files
from calibrant.study.finding import current_study, find_study, has_an_old_copy


class Kind(StrEnum):
    logits = "logits"
    probabilities = "probabilities"


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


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
Unfamiliar = Annotated[
    float | None, _promise("Flag strange inputs, and at most this share of others: 0.05.")
]
Onnx = Annotated[
    bool, typer.Option("--onnx", help="Add model.onnx, which needs ONNX Runtime alone.")
]
Risk = Annotated[float | None, _promise("The chance that any of these is false; 0.05 by default.")]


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
    correct_column: Annotated[
        str | None, _column("C", "Whether each answer is right, where the score is its confidence.")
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
    unfamiliar: Unfamiliar = None,
    detector: Annotated[
        str | None, _promise("For --unfamiliar; entropy by default.", "NAME")
    ] = None,
    save: Annotated[
        Path | None, _promise("Save the calibrator and the promises, for `predict`.", "DIR")
    ] = None,
    onnx: Onnx = False,
) -> None:
    """Judge the saved predictions of any model, or compare several."""
    from calibrant.analysis.audit.arguments import read_audit
    from calibrant.analysis.audit.judging import Options
    from calibrant.cli.audit import Saving, show_audit
    from calibrant.io.predictions.declared import Declared
    from calibrant.posthoc.decisions import Promises, parse_shares

    by_class = parse_shares("recall", recall), parse_shares("precision", precision)
    asked = Promises(guarantee, risk, unfamiliar, sets, *by_class)
    names = [*dict.fromkeys(calibrator or ())]
    columns = Declared(label_column, score_columns, predicted_column, correct_column)
    needs_a_fit = bool(save and (validation or not asked))
    options = Options(kind.value if kind else None, bins, names, sets, columns, needs_a_fit)
    study = find_study(Path.cwd())
    if study and has_an_old_copy(study):
        study = None
    with study_files(study) if study else nullcontext():
        saving = Saving(save, onnx, detector, study)
        saving.check(asked, names)
        validations = validation or [], validation_labels
        found = read_audit((files, labels), validations, ood or [], options)
        show_audit(found, as_json, report, asked, saving)


def _estimate(text: str) -> Any:
    return typer.Option(
        metavar="SHARE", help=text, rich_help_panel="Estimates, without a guarantee"
    )


def export(
    row: Annotated[
        str,
        typer.Argument(
            metavar="ROW",
            help="`best` on validation data, a row such as per+ts, or an export to renew.",
        ),
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="By default the best on validation data.")
    ] = None,
    onnx: Onnx = False,
    guarantee: Guaranteed = None,
    recall: Recalls = None,
    precision: Precisions = None,
    risk: Risk = None,
    unfamiliar: Unfamiliar = None,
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
    label_column: Annotated[
        str | None,
        typer.Option(metavar="C", help="The new data's labels.", rich_help_panel="Renewing"),
    ] = None,
    trust_code: Annotated[
        bool,
        typer.Option("--trust-code", help="Run the export's own code.", rich_help_panel="Renewing"),
    ] = False,
) -> None:
    """Write a row's model into a folder of its own, with thresholds and a model card."""
    from calibrant.analysis.imported_predictions import read_labelled
    from calibrant.cli.deploy import export_row, is_an_export, renew
    from calibrant.export.request import Request
    from calibrant.posthoc.decisions import Promises, parse_shares

    by_class = parse_shares("recall", recall), parse_shares("precision", precision)
    asked = Promises(guarantee, risk, unfamiliar, sets, *by_class)
    if is_an_export(row, certify_on):
        request = Request(asked, certify_on, detector, onnx, None, True, label_column, trust_code)
        of_a_study = {"--seed": seed, "--coverage": coverage, "--accuracy": accuracy}
        renew(Path(row), folder, request, of_a_study)
        return
    root = current_study()
    with study_files(root):
        request = Request(
            asked, certify_on, detector, onnx, read_labelled, False, label_column, trust_code
        )
        export_row(root, row, folder, seed, coverage, accuracy, request)
