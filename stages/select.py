"""Choose each row's coefficient on validation data."""

from pathlib import Path

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.plans import SelectPlan
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.selection import select_rows
from calibrant.io.storage.dataclass_files import write_dataclass
from calibrant.study.guard import planned
from stages import run_stage


def main() -> None:
    with planned("select", SelectPlan) as plan:
        calibration = Calibration.load(PredictedStudy(Path("out")))
        selection = select_rows(calibration, plan.metric, plan.ece_bins)
        write_dataclass(Path("out/selection.json"), selection)


if __name__ == "__main__":
    run_stage(main)
