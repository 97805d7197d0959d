"""Measure the selected runs on the test and OOD sets, and write the metrics and tables."""

from pathlib import Path

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.plans import EvaluatePlan
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.results import Evaluation, Selection
from calibrant.analysis.study_rows import evaluate_study
from calibrant.io.storage.dataclass_files import read_dataclass, write_dataclass
from calibrant.io.storage.files import read_json, write_text
from calibrant.report.tables.csv_files import reliability_files, table_files, training_files
from calibrant.report.tables.headline import headline_json, verdict_json
from calibrant.report.tables.latex import latex_files
from calibrant.report.tables.markdown import results_page
from calibrant.study.guard import planned
from stages import run_stage


def main() -> None:
    with planned("evaluate", EvaluatePlan) as plan:
        of_the_data = read_json(Path("out/data-notes.json"))
        evaluation = evaluate_study(
            Calibration.load(PredictedStudy(Path("out"))),
            read_dataclass(Path("out/selection.json"), Selection),
            plan,
            data_notes=of_the_data["notes"],
            class_counts=of_the_data["class_counts"],
        )
        write_dataclass(Path("out/evaluation.json"), evaluation, version=2)
        write_tables(evaluation)


def write_tables(evaluation: Evaluation) -> None:
    write_text(Path("results/metrics.json"), headline_json(evaluation))
    write_text(Path("results/verdict.json"), verdict_json(evaluation))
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
