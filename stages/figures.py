"""Draw the figures and, as the last stage, print the results."""

import os
from pathlib import Path

from calibrant.reporting.figures.saving import save_figures
from calibrant.reporting.tables.markdown import QUIET_VARIABLE, print_summary
from calibrant.storage.files import read_json
from stages import run_stage, warn


def main() -> None:
    plan = read_json(Path("out/plan/figures.json"))
    evaluation = read_json(Path("out/evaluation.json"))
    folder = Path("results/figures")
    folder.mkdir(parents=True, exist_ok=True)
    if evaluation["rows"]:
        save_figures(evaluation, folder, plan["formats"], plan["dpi"])
    else:
        warn("the figures are left out: every run diverged.")
    if QUIET_VARIABLE not in os.environ:
        print_summary(evaluation)


if __name__ == "__main__":
    run_stage(main)
