"""What `calibrant export` and `calibrant predict` print."""

import sys
from pathlib import Path

from calibrant.config.recorded import Recorded
from calibrant.errors import CalibrantError
from calibrant.export.own_code import edits_left_behind
from calibrant.export.writing import PREDICTIONS, read_description, write_export
from calibrant.posthoc.decisions.abstention import Answered
from calibrant.reporting.tables.classes import one_line
from calibrant.reporting.tables.csv_files import Line, csv_text

DEFAULT_COVERAGE = 0.9


def export_row(
    root: Path,
    row: str,
    folder: Path,
    seed: int | None,
    coverage: float | None,
    accuracy: float | None,
) -> None:
    if coverage is not None and accuracy is not None:
        raise CalibrantError("give --coverage or --accuracy, not both.")
    for option, value in (("--coverage", coverage), ("--accuracy", accuracy)):
        if value is not None and not 0 < value <= 1:
            raise CalibrantError(f"{option} is a fraction above 0 and up to 1, not {value:g}.")
    made = write_export(root, row, folder, seed, coverage or DEFAULT_COVERAGE, accuracy)
    seeds = ", ".join(str(member["seed"]) for member in made["members"])
    print(f"Exported {row} ({made['run']}, seed {seeds}) to {folder}.")
    scaling = f"Temperature {made['temperature']:.3f}; it" if made["temperature"] != 1 else "It"
    print(f"{scaling} abstains below {made['threshold']:.4f}.")
    for name in ("validation", "test"):
        found: Answered = made[name]
        right = "" if found.accuracy is None else f", with an accuracy of {found.accuracy:.1%}"
        print(f"{name.title()} ({found.samples:,} samples): {found.coverage:.1%} answered{right}.")
    if not made["calibrator"]:
        _warn(f"{row} is not calibrated. For that, export a row such as {row}+ts.")
    if "warning" in made:
        _warn(f"{made['warning']}.")
    if made["own_code"]:
        _warn(f"it holds your {', '.join(made['own_code'])}, so `predict` needs --trust-code.")
    if edited := edits_left_behind(root, made["run"]):
        _warn(f"it does not hold your edits of {', '.join(edited)}, so its answers may differ.")
    if Recorded(root).params_changed():
        _warn("params.yaml has changed since the last run. This is the last run's model.")


def predict_files(
    folder: Path,
    paths: list[Path],
    output: Path | None,
    with_probabilities: bool,
    text_column: str | None,
    trust_code: bool,
) -> int:
    """Returns the exit status."""
    from calibrant.export.inputs import answer_the_readable, read_inputs
    from calibrant.imported.saved_predictions import read_for_an_export

    described = read_description(folder)
    if output and (output.is_dir() or not output.parent.is_dir()):
        raise CalibrantError(f"--output: '{output}' is no file in a folder that exists.")
    if output and output.resolve() in [path.resolve() for path in paths]:
        raise CalibrantError(f"--output: {output} is one of the inputs. Name another file.")
    if PREDICTIONS in described:
        found = read_for_an_export(paths, described[PREDICTIONS], tuple(described["classes"]))
    else:
        found = read_inputs(paths, described["modality"], text_column, described.get("columns"))
    for note in found.notes:
        _warn(note)
    # Not above: bad inputs are refused before torch takes its seconds to load.
    from calibrant.export.model import ExportedModel

    model = ExportedModel(folder, None, trust_code)
    answers, rows, faults = answer_the_readable(model.predict, found.records)
    columns = [f"probability_{name}" for name in model.classes] * with_probabilities
    unreadable = {"predicted": "unreadable", "confidence": None, "abstain": "true"}
    lines: list[Line] = [
        {"input": record.place, **unreadable, **dict.fromkeys(columns)} for record in found.records
    ]
    for at, row in enumerate(rows):
        lines[row] |= {"predicted": answers.labels[at], "confidence": answers.confidence[at]}
        lines[row] |= {"abstain": str(answers.abstain[at]).lower()}
        lines[row].update(zip(columns, answers.probabilities[at], strict=False))
    text = csv_text(lines, digits=7)
    content = text.encode(errors="surrogateescape")
    output.write_bytes(content) if output else sys.stdout.buffer.write(content)
    for fault in faults:
        _warn(str(fault))
    counts = f"{len(lines):,} inputs; abstained on {answers.abstain.sum() + len(faults):,}"
    print(f"{counts}{f', of which {len(faults):,} unreadable' * bool(faults)}.", file=sys.stderr)
    return 1 if faults else 0


def _warn(line: str) -> None:
    print(f"warning: {one_line(line)}", file=sys.stderr)
