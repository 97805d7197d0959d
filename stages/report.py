"""Write the HTML report and, as the last stage, print the results."""

import os
import tempfile
from pathlib import Path

from calibrant.analysis.results import Evaluation
from calibrant.io.storage.dataclass_files import read_dataclass
from calibrant.io.storage.files import write_text
from calibrant.io.storage.samples import Samples
from calibrant.report.page.gallery import gallery
from calibrant.report.page.provenance import provenance
from calibrant.report.page.render import gallery_page, report_page
from calibrant.report.plans import DrawingPlan
from calibrant.report.tables.markdown import QUIET_VARIABLE, print_text, summary
from calibrant.study.guard import planned
from stages import run_stage

DPI = 150


def main() -> None:
    with planned("report", DrawingPlan) as plan, tempfile.TemporaryDirectory() as aside:
        evaluation = read_dataclass(Path("out/evaluation.json"), Evaluation)
        figures = Path("results/figures")
        if evaluation.rows and "png" not in plan.formats:
            # The page embeds PNG files. Only this case needs matplotlib, which is slow to import.
            from calibrant.report.figures.saving import save_figures

            figures = Path(aside)
            save_figures(evaluation, figures, ["png"], DPI, plan.looks)
        mistakes = gallery(evaluation, Samples.load(Path("data/split/test.npz")))
        page = report_page(evaluation, figures, provenance(Path(), evaluation), bool(mistakes))
        write_text(Path("results/report.html"), page)
        write_text(Path("results/gallery.html"), gallery_page(evaluation, mistakes))
    if QUIET_VARIABLE not in os.environ:
        print_text(f"\n{summary(evaluation)}")


if __name__ == "__main__":
    run_stage(main)
