"""An audit's report folder: the page, its figures and its tables."""

import json
from pathlib import Path

from calibrant.audit.comparing import Audit
from calibrant.errors import CalibrantError
from calibrant.runtime.digests import content_digest
from calibrant.storage.files import write_text

PAGE = "report.html"
FORMATS, DPI = ["png", "pdf"], 200


def require_report_folder(folder: Path) -> None:
    """An earlier audit's report may be replaced, and nothing else."""
    earlier = (folder / "audit.json").is_file()
    taken = [name for name in (PAGE, "figures", "tables") if (folder / name).exists()]
    if folder.is_file() or (taken and not earlier):
        raise CalibrantError(
            f"--report: {folder} holds files that would be overwritten. Name another."
        )


def write_report(audit: Audit, folder: Path) -> None:
    from calibrant.reporting.figures.saving import FIGURES, save_figures
    from calibrant.reporting.page.render import report_page
    from calibrant.reporting.tables.csv_files import table_files
    from calibrant.reporting.tables.latex import latex_files
    from calibrant.reporting.tables.markdown import results_page

    evaluation = audit.evaluation
    write_text(folder / "audit.json", json.dumps(audit.entry, indent=2, default=vars) + "\n")
    (folder / "figures").mkdir(exist_ok=True)
    for stale in (folder / f"figures/{name}.{suffix}" for name in FIGURES for suffix in FORMATS):
        stale.unlink(missing_ok=True)
    save_figures(evaluation, folder / "figures", FORMATS, DPI, {})
    write_text(folder / "tables/results.md", results_page(evaluation))
    write_text(folder / "tables/comparisons.csv", table_files(evaluation)["comparisons.csv"])
    for name, text in latex_files(evaluation).items():
        write_text(folder / "tables/latex" / name, text)
    files = [
        f"{each.path.name}: {each.taken_for}; SHA-256 {content_digest(each.path)}"
        for each in audit.files
    ]
    write_text(folder / PAGE, report_page(evaluation, folder / "figures", {"Files": files}))
