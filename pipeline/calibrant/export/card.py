"""The model card: what an export is, what it promises on what assumption, and what it does not."""

import re
from dataclasses import replace
from pathlib import Path

from calibrant.export import findings
from calibrant.export.description import Description
from calibrant.export.folder import CARD, DESCRIPTION, GRAPH
from calibrant.io.storage.files import write_text
from calibrant.io.storage.prediction_record import PREDICTIONS
from calibrant.messages import summarize_names
from calibrant.posthoc.calibrators import calibrator_names, find_calibrator
from calibrant.posthoc.decisions.unfamiliar import Unfamiliar
from calibrant.report.tables.escaping import escape_markdown
from calibrant.report.tables.markdown import markdown_table
from calibrant.report.tables.table import Table

CLASSES_AT_A_GLANCE = 10
MOST_CLASSES_NAMED = 50
MOST_CLASSES_LISTED = 1000
OUR_CODE = re.compile(r"(`(?:--|calibrant |dvc |data\.)[\w .-]+`|`abstain`|`id`)")
READS = {
    "image": "images",
    "text": "texts",
    "point": "feature vectors",
    PREDICTIONS: "a model's saved predictions",
}


def write_card(folder: Path, made: Description) -> None:
    """Write the card. What a reader needs comes first, in plain words, and the details follow."""
    blocks = [f"# Model card: {escape_markdown(made.row)}", "## The promise"]
    blocks.append(_bullets(findings.promises(made) or ["It promises nothing."]))
    if made.by_class:
        blocks += ["## How it did", _as_markdown(findings.outcome(made))]
        blocks += _table(findings.class_table(made, CLASSES_AT_A_GLANCE))
    blocks += ["## What it assumes", _bullets(_assumptions(made))]
    blocks += ["## What it does not promise", _bullets(_limits(made))]
    if warnings := findings.warnings(made):
        blocks += ["## Warnings", _bullets(warnings)]
    blocks += ["## Details", "### Use", _bullets(_use(made)), "### Data", _bullets(_data(made))]
    blocks += ["### Method", _bullets(_method(made) + findings.checks(made))]
    sets = findings.set_table(made, with_ranges=True)
    if sets.lines:
        blocks += ["### On each set", *_table(sets)]
    if made.by_class and len(made.classes) > CLASSES_AT_A_GLANCE:
        blocks += ["### Every class", *_table(findings.class_table(made, MOST_CLASSES_LISTED))]
    write_text(folder / CARD, "\n\n".join(blocks) + "\n")


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {_as_markdown(line)}" for line in lines)


def _table(table: Table) -> list[str]:
    lines = [[escape_markdown(name), *figures] for name, *figures in table.lines]
    return [markdown_table(replace(table, lines=lines)), table.note]


def _as_markdown(line: str) -> str:
    """Escape a line, which may hold users' names. Only our own options and keys stay code."""
    pieces = OUR_CODE.split(line)
    return "".join(piece if at % 2 else escape_markdown(piece) for at, piece in enumerate(pieces))


def _data(made: Description) -> list[str]:
    origin, classes = made.origin, made.classes
    reads = READS[made.modality]
    if shape := origin.shape:
        reads += f", which it resizes to a height of {shape[0]} pixels and a width of {shape[1]}"
    if made.columns:
        reads = f"a table with the columns {summarize_names(made.columns, MOST_CLASSES_NAMED)}"
    counts = {
        "training": origin.training_samples,
        "fitting the calibrator": origin.fitting_samples,
        "validation": made.validation.samples if made.validation else None,
        "testing": made.test.samples if made.test else None,
    }
    sizes = ", ".join(f"{count:,} for {name}" for name, count in counts.items() if count)
    lines = [
        f"It reads {reads}.",
        f"It has {len(classes):,} classes: {summarize_names(classes, MOST_CLASSES_NAMED)}.",
    ]
    if origin.data:
        lines.append(f"The data set is '{origin.data}'.")
    if sizes:
        lines.append(f"Samples: {sizes}.")
    if made.certificate and made.certificate.left_out:
        lines.append(made.certificate.left_out)
    if stored_values := findings.stored_values(made):
        lines.append(stored_values)
    return lines


def _method(made: Description) -> list[str]:
    origin, lines = made.origin, []
    if origin.model:
        backbone = ""
        if origin.backbone:
            backbone = f" ({origin.backbone}, frozen)" if origin.frozen else f" ({origin.backbone})"
        lines.append(f"The network is {origin.model}{backbone}.")
    if origin.parts:
        seeds = ", ".join(str(member.seed) for member in made.members)
        parts = f", which joins {' and '.join(origin.parts)}" if len(origin.parts) > 1 else ""
        pooled = "It averages the seeds" if len(made.members) > 1 else "Its seed is"
        lines.append(f"It is the run {made.run}{parts}. {pooled} {seeds}.")
    elif made.run and made.members and not made.predictions and not origin.data:
        lines.append(f"It is the run {made.run}.")
    else:
        lines.append("The model was trained elsewhere. Calibrant does not know on what.")
    name = made.calibrator
    title = name
    if name and name in calibrator_names() and not made.own_code:
        title = find_calibrator(name).title
    lines.append(f"Its calibrator is {title}." if name else "It is not calibrated.")
    if renewal := findings.renewal(made):
        lines.append(renewal)
    rule = made.rule
    if rule.threshold:
        lines.append(f"It abstains below {rule.threshold:.6g}.")
    if unfamiliar := rule.first(Unfamiliar):
        lines.append(
            f"An input is unfamiliar if the score of {made.detector} is above "
            f"{unfamiliar.threshold:.6g}."
        )
    if made.limits:
        lines.append(
            "A row is unfamiliar if it has a number far outside its column's range in training, or "
            "a category or a gap that the training rows make unlikely."
        )
    candidates = made.certificate.candidates if made.certificate else 1
    if made.promises.risk and candidates > 1:
        lines.append(
            f"Its row was picked by name, so the risk is shared among the {candidates} rows that "
            "test results could have picked."
        )
    return [*lines, f"Calibrant {made.calibrant} made it. {DESCRIPTION} has every threshold."]


def _assumptions(made: Description) -> list[str]:
    certificate, asked, origin = made.certificate, made.promises, made.origin
    lines = [findings.assumption(made)]
    if asked.guarantee or asked.precision or not certificate:
        lines.append("Each class stays about as common as it is in the table above.")
    if certificate and certificate.by_group:
        lines.append("Inputs come from new groups, such as new patients, which all weigh the same.")
    if origin.time_column and (not certificate or certificate.is_test):
        lines.append("It was tested on the latest samples, and the data does not change further.")
    if origin.independent:
        lines.append("The samples are independent draws, as `data.independent` says, unchecked.")
    if certificate and (origin.renewed_on or not origin.parts):
        lines.append("The model was neither trained nor chosen on the certifying samples.")
    if certificate:
        lines.append(
            "The options were not tried until one passed. If they were, certify on fresh labelled "
            "data, as `--certify-on` does."
        )
    return lines


def _limits(made: Description) -> list[str]:
    asked = made.promises
    lines = [
        "Nothing is promised of a single input, or of inputs from other conditions, such as "
        "another camera, site or year.",
        "It may answer inputs of unknown classes, above all if they look like known ones.",
    ]
    if not asked.guarantee:
        lines.append("No accuracy over all answers is guaranteed.")
    elif not (asked.recall or asked.precision):
        lines.append("The accuracy is over all answers, and one class may fare worse.")
    if asked.risk:
        lines.append("The share of inputs that it answers is not promised.")
    if asked.unfamiliar or asked.sets:
        lines.append("What holds on average may be a little higher or lower for this one model.")
    return lines


def _use(made: Description) -> list[str]:
    lines = ["Run `calibrant predict DIR INPUT`, where DIR is this folder."]
    lines.append("Act on the rows where `abstain` is false, and pass the others to a person.")
    if made.promises:
        lines.append("Keep the output, label a random share of it, and run `calibrant monitor`.")
    if made.own_code:
        lines.append(f"It needs `--trust-code`, for {', '.join(made.own_code)}.")
    if graph := made.onnx:
        inputs = [f"{name} ({kind})" for name, kind in graph.inputs.items()]
        takes, gives = summarize_names(inputs, MOST_CLASSES_NAMED), ", ".join(graph.outputs)
        lines.append(f"{GRAPH} takes {takes}, and gives {gives}.")
    return lines
