"""Fit every model's temperature on its validation predictions."""

from pathlib import Path

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.runtime.scratch import forget_recorded
from calibrant.storage.files import write_json
from calibrant.storage.pruning import prune
from stages import run_stage


def main() -> None:
    forget_recorded()
    study = PredictedStudy(Path("out/plan/runs.json"), Path("out/predictions"))
    prune(study.folder, keep=[study.folder / run for run in study.runs])
    write_json(Path("out/calibration.json"), {"runs": Calibration.fit(study).runs})


if __name__ == "__main__":
    run_stage(main)
