"""Write the HTML report and, as the last stage, print the results."""

import os
from pathlib import Path

from calibrant.reporting.page.provenance import provenance
from calibrant.reporting.page.render import report_page
from calibrant.reporting.tables.markdown import QUIET_VARIABLE, print_summary
from calibrant.storage.files import read_json, write_text
from stages import run_stage


def main() -> None:
    evaluation = read_json(Path("out/evaluation.json"))
    page = report_page(evaluation, Path("results/figures"), provenance(Path(), evaluation))
    write_text(Path("results/report.html"), page)
    if QUIET_VARIABLE not in os.environ:
        print_summary(evaluation)


if __name__ == "__main__":
    run_stage(main)
