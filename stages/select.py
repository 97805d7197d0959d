"""Choose each row's coefficient on validation data."""

from pathlib import Path

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.selection import select_rows
from calibrant.storage.files import read_json, write_json
from stages import run_stage, warn


def main() -> None:
    plan = read_json(Path("out/plan/select.json"))
    study = PredictedStudy(Path("out/plan/runs.json"), Path("out/predictions"))
    calibration = Calibration(**read_json(Path("out/calibration.json")))
    rows = select_rows(study, calibration, plan["metric"], plan["ece_bins"])
    write_json(Path("out/selection.json"), {"metric": plan["metric"], "rows": rows})
    for row in rows.values():
        if row["warning"]:
            warn(row["warning"])


if __name__ == "__main__":
    run_stage(main)
