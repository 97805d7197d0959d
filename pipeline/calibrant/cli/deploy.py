"""What `calibrant export` prints."""

import sys
from pathlib import Path

from calibrant.config.recorded import Recorded
from calibrant.errors import CalibrantError
from calibrant.export import findings
from calibrant.export.folder import CARD, read_description
from calibrant.export.own_code import edits_left_behind
from calibrant.export.request import Request
from calibrant.export.writing import write_export
from calibrant.reporting.tables.classes import one_line
from calibrant.reporting.tables.markdown import print_text


def export_row(
    root: Path,
    row: str,
    folder: Path,
    seed: int | None,
    coverage: float | None,
    accuracy: float | None,
    request: Request | None = None,
) -> None:
    aims = {"--coverage": coverage, "--accuracy": accuracy}
    aims["--guarantee"] = request.promises.guarantee if request else None
    given = {option: value for option, value in aims.items() if value is not None}
    if len(given) > 1:
        raise CalibrantError(f"give {' or '.join([*given][:2])}, not both.")
    for option, value in given.items():
        if not 0 < value <= 1:
            raise CalibrantError(f"{option} is a fraction above 0 and up to 1, not {value:g}.")
    write_export(root, row, folder, seed, coverage, accuracy, request)
    made = read_description(folder)
    seeds = ", ".join(str(member["seed"]) for member in made["members"])
    scaling = f"Temperature {made['temperature']:.3f}; it" if made["temperature"] != 1 else "It"
    paragraphs = [
        [
            f"Exported {row} ({made['run']}, seed {seeds}) to {folder}. Its model card is {CARD}.",
            f"{scaling} abstains below {made['threshold']:.4f}.",
        ],
        findings.promises(made) + findings.certificate(made),
        findings.measurements(made),
        findings.checks(made),
    ]
    print_text("\n\n".join("\n".join(map(one_line, each)) for each in paragraphs if each))
    sys.stdout.flush()
    lines = findings.warnings(made)
    if not made["calibrator"]:
        lines.append(f"{row} is not calibrated. For that, export a row such as {row}+ts.")
    if made["own_code"]:
        lines.append(
            f"it holds your {', '.join(made['own_code'])}, so `predict` needs --trust-code."
        )
    if edited := edits_left_behind(root, made["run"]):
        lines.append(
            f"it does not hold your edits of {', '.join(edited)}, so its answers may differ."
        )
    if Recorded(root).params_changed():
        lines.append("params.yaml has changed since the last run. This is the last run's model.")
    for line in lines:
        print(f"warning: {one_line(line)}", file=sys.stderr)
