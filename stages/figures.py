"""Draw the figures."""

from pathlib import Path

from calibrant.reporting.figures.saving import save_figures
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


if __name__ == "__main__":
    run_stage(main)
