"""Writes an audit's report folder: the page, its figures and its tables.

The folder may hold the user's own files too. So each report lists what it wrote, and a later one
replaces only those files, as long as they are unchanged.
"""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path

from calibrant.analysis.audit.comparing import Audit
from calibrant.errors import CalibrantError
from calibrant.io.storage.atomic import copy
from calibrant.io.storage.digests import content_digest
from calibrant.io.storage.files import read_json, write_json, write_text
from calibrant.messages import summarize_names

PAGE, FIGURES_AS_JSON, WRITTEN = "report.html", "audit.json", ".calibrant-report.json"
FORMATS, DPI = ["png", "pdf"], 200


def require_report_folder(folder: Path, names: Iterable[str] = (PAGE, FIGURES_AS_JSON)) -> None:
    """Raise if one of these files is in the folder, and is not as an earlier report left it."""
    if folder.is_file():
        raise CalibrantError(f"--report: {folder} is a file, which would be overwritten.")
    ours = _written_earlier(folder)
    if taken := [name for name in names if (folder / name).exists() and name not in ours]:
        raise CalibrantError(
            f"--report: {summarize_names(taken)} in {folder} would be overwritten. Name another "
            "folder, or remove that first."
        )


def write_report(audit: Audit, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as aside:
        made = Path(aside)
        _write_files(audit, made)
        files = (each for each in sorted(made.rglob("*")) if each.is_file())
        digests = {each.relative_to(made).as_posix(): content_digest(each) for each in files}
        require_report_folder(folder, digests)
        for stale in _written_earlier(folder):
            (folder / stale).unlink()
        # First, so that an interrupt leaves no file that the next report would take for the user's.
        write_json(folder / WRITTEN, {"files": digests})
        for name in digests:
            copy(made / name, folder / name)


def _written_earlier(folder: Path) -> list[str]:
    """Return the files that an earlier report wrote and that nobody has changed since."""
    listed = read_json(folder / WRITTEN)["files"] if (folder / WRITTEN).is_file() else {}
    inside = (name for name in listed if (folder / name).resolve().is_relative_to(folder.resolve()))
    return [name for name in inside if content_digest(folder / name) == listed[name]]


def _write_files(audit: Audit, folder: Path) -> None:
    # Imported here because matplotlib is slow to load, and most audits write no report.
    from calibrant.report.figures.saving import save_figures
    from calibrant.report.page.render import report_page
    from calibrant.report.tables.csv_files import table_files
    from calibrant.report.tables.latex import latex_files
    from calibrant.report.tables.markdown import results_page

    evaluation = audit.evaluation
    write_text(folder / FIGURES_AS_JSON, json.dumps(audit.entry, indent=2, default=vars) + "\n")
    (folder / "figures").mkdir()
    save_figures(evaluation, folder / "figures", FORMATS, DPI, {})
    write_text(folder / "tables/results.md", results_page(evaluation))
    tables = table_files(evaluation)
    for name in (
        ("comparisons.csv", "classes.csv") if evaluation.has_classes else ("comparisons.csv",)
    ):
        write_text(folder / "tables" / name, tables[name])
    for name, text in latex_files(evaluation).items():
        write_text(folder / "tables/latex" / name, text)
    files = [
        f"{each.path.name}: {each.taken_for}; SHA-256 {content_digest(each.path)}"
        for each in audit.files
    ]
    write_text(folder / PAGE, report_page(evaluation, folder / "figures", {"Files": files}))
