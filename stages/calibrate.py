"""Fit every calibrator, and every detector that needs features, to every model."""

from pathlib import Path

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.plans import CalibratePlan
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.io.storage.layout import IMPORTED
from calibrant.io.storage.pruning import prune
from calibrant.run.scratch import forget_recorded
from calibrant.study.guard import planned
from stages import run_stage


def main() -> None:
    with planned("calibrate", CalibratePlan) as plan:
        forget_recorded()
        study = PredictedStudy(Path("out"))
        prune(study.folder, keep=[study.folder / run for run in (*study.trained, IMPORTED)])
        fitted = Calibration.fit(study, plan.calibrators, plan.ensembles, plan.detectors)
        fitted.save(plan.code)


if __name__ == "__main__":
    run_stage(main)
