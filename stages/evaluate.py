"""Measure the selected runs on the test and OOD sets, and write the metrics and tables."""

from pathlib import Path

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.evaluation import evaluate_study
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.reporting.tables.csv_files import reliability_files, table_files, training_files
from calibrant.reporting.tables.headline import headline_json
from calibrant.reporting.tables.latex import latex_files
from calibrant.reporting.tables.markdown import results_page
from calibrant.storage.files import read_json, write_json, write_text
from stages import run_stage


def main() -> None:
    evaluation = evaluate_study(
        PredictedStudy(Path("out/plan/runs.json"), Path("out/predictions")),
        Calibration(**read_json(Path("out/calibration.json"))),
        selection=read_json(Path("out/selection.json")),
        plan=read_json(Path("out/plan/evaluate.json")),
    )
    evaluation["data_notes"] = read_json(Path("out/data-notes.json"))["notes"]
    write_json(Path("out/evaluation.json"), evaluation)
    write_text(Path("results/metrics.json"), headline_json(evaluation))
    folders = {
        "results/tables": {"results.md": results_page(evaluation), **table_files(evaluation)},
        "results/tables/latex": latex_files(evaluation),
        "results/plots/reliability": reliability_files(evaluation),
        "results/plots/training": training_files(evaluation),
    }
    for folder, files in folders.items():
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            write_text(Path(folder, name), text)


if __name__ == "__main__":
    run_stage(main)
