"""Draw the figures."""

from pathlib import Path

from calibrant.analysis.results import Evaluation
from calibrant.reporting.figures.reuse import EarlierFigures
from calibrant.reporting.figures.saving import save_figures
from calibrant.runtime.guard import planned
from calibrant.storage.dataclass_files import read_dataclass
from stages import run_stage, warn


def main() -> None:
    with planned("figures") as plan:
        evaluation = read_dataclass(Path("out/evaluation.json"), Evaluation)
        (folder := Path("results/figures")).mkdir(parents=True, exist_ok=True)
        if evaluation.rows:
            earlier = EarlierFigures(Path("out/scratch/figures"), plan)
            save_figures(evaluation, folder, plan["formats"], plan["dpi"], plan["looks"], earlier)
        else:
            warn("the figures are left out: every run diverged.")


if __name__ == "__main__":
    run_stage(main)
