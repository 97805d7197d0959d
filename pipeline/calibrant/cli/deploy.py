"""`calibrant export`: checks its options, writes the export, and prints a summary and warnings."""

import sys
import textwrap
from pathlib import Path

from calibrant.cli.summary import WIDTH, export_summary, listed_line
from calibrant.errors import CalibrantError, warn
from calibrant.export import findings
from calibrant.export.choosing import BEST
from calibrant.export.folder import CARD, DESCRIPTION
from calibrant.export.renewal.writing import renew_export
from calibrant.export.request import Request
from calibrant.export.writing import write_export
from calibrant.posthoc.decisions import Promises
from calibrant.report.notation import one_line
from calibrant.report.tables.markdown import print_text
from calibrant.run.freshness import require_fresh
from calibrant.study.finding import find_study
from calibrant.study.recorded import Recorded


def export_row(
    root: Path,
    row: str,
    folder: Path,
    seed: int | None,
    coverage: float | None,
    accuracy: float | None,
    request: Request | None = None,
) -> None:
    _check_estimates(coverage, accuracy, request.promises if request else Promises())
    written = write_export(root, row, folder, seed, coverage, accuracy, request, require_fresh)
    made = written.description
    is_best = made.row != row
    row, seeds = made.row, ", ".join(str(member.seed) for member in made.members)
    title = f"Exported {row} ({made.run}, seed {seeds}) to {folder}. Its model card is {CARD}."
    print_text(f"{one_line(title)}\n\n{export_summary(made)}")
    sys.stdout.flush()
    lines = [*written.notes, *findings.warnings(made)]
    if not made.calibrator and not is_best:
        lines.append(f"{row} is not calibrated. For that, export a row such as {row}+ts.")
    if made.own_code:
        lines.append(f"it holds your {', '.join(made.own_code)}, so `predict` needs --trust-code.")
    if Recorded(root).changed_sections():
        lines.append("params.yaml has changed since the last run. This is the last run's model.")
    for line in lines:
        warn(one_line(line))


def is_an_export(row: str, certify_on: Path | None) -> bool:
    """Whether ROW names an export's folder. Within a study, it may be a row's name too."""
    if find_study(Path.cwd()):
        return row != BEST and bool(certify_on) and (Path(row) / DESCRIPTION).is_file()
    return Path(row).is_dir() or "/" in row


def renew(model: Path, folder: Path, request: Request, of_a_study: dict[str, float | None]) -> None:
    """`of_a_study` has the options that only a study's export takes."""
    if given := [option for option, value in of_a_study.items() if value is not None]:
        raise CalibrantError(f"{given[0]} is for a study's row, and cannot renew an export.")

    def say_findings(lines: list[str]) -> None:
        if lines:
            print_text("\n".join(["The old promises, on this data:", *map(listed_line, lines), ""]))
            sys.stdout.flush()

    written = renew_export(model, folder, request, say_findings)
    made = written.description
    title = f"Exported {model} to {folder}. {findings.renewal(made)}"
    print_text(f"{textwrap.fill(one_line(title), WIDTH)}\n\n{export_summary(made)}")
    sys.stdout.flush()
    for line in [*written.notes, *findings.warnings(made)]:
        warn(one_line(line))


def _check_estimates(coverage: float | None, accuracy: float | None, asked: Promises) -> None:
    """`--coverage` and `--accuracy` each set the threshold, as a promise at a risk does."""
    aims = {"--coverage": coverage, "--accuracy": accuracy}
    given = {option: value for option, value in aims.items() if value is not None}
    promised = [
        f"--{name}" for name in ("guarantee", "recall", "precision") if getattr(asked, name)
    ]
    options = [*given, *promised]
    if given and len(options) > 1:
        raise CalibrantError(f"give {' or '.join(options[:2])}, not both.")
    for option, value in given.items():
        if not 0 < value <= 1:
            raise CalibrantError(f"{option} is a fraction above 0 and up to 1, not {value:g}.")
