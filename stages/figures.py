"""Draw the figures of out/evaluation.json into results/figures."""

import gc
from pathlib import Path

from calibrant.analysis.results import Evaluation
from calibrant.io.storage.dataclass_files import read_dataclass
from calibrant.report.figures.saving import save_figures
from calibrant.report.plans import DrawingPlan
from calibrant.study.guard import planned
from stages import run_stage, warn


def main() -> None:
    # The garbage of each figure is collected. This spares searching matplotlib itself every time.
    gc.freeze()
    with planned("figures", DrawingPlan) as plan:
        evaluation = read_dataclass(Path("out/evaluation.json"), Evaluation)
        folder = Path("results/figures")
        folder.mkdir(parents=True, exist_ok=True)
        if evaluation.rows:
            save_figures(evaluation, folder, plan.formats, plan.dpi, plan.looks)
        else:
            warn("the figures are left out: every run diverged.")


if __name__ == "__main__":
    run_stage(main)
