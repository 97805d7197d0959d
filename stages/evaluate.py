"""Measure the selected runs on the test and OOD sets, and write the metrics and tables."""

from pathlib import Path

import numpy as np

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.evaluating import DataFacts, evaluate_study
from calibrant.analysis.plans import EvaluatePlan
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.results import Evaluation, Selection
from calibrant.io.storage.dataclass_files import read_dataclass, write_dataclass
from calibrant.io.storage.files import read_json, write_text
from calibrant.report.tables.csv_files import plot_files, table_files
from calibrant.report.tables.headline import findings_json, headline_json, verdict_json
from calibrant.report.tables.latex import latex_files
from calibrant.report.tables.markdown import results_page, summary_page
from calibrant.study.guard import planned
from stages import run_stage


def main() -> None:
    with planned("evaluate", EvaluatePlan) as plan:
        calibration = Calibration.load(PredictedStudy(Path("out")))
        selection = read_dataclass(Path("out/selection.json"), Selection)
        evaluation = evaluate_study(calibration, selection, plan, data_facts())
        write_dataclass(Path("out/evaluation.json"), evaluation, version=2)
        write_tables(evaluation)


def data_facts() -> DataFacts:
    noted = read_json(Path("out/data-notes.json"))
    # NumPy reads only the array that is asked for, and not the test set's images.
    with np.load("data/split/test.npz") as test:
        return DataFacts(noted["notes"], noted["class_counts"], test.get("groups"))


def write_tables(evaluation: Evaluation) -> None:
    write_text(Path("results/metrics.json"), headline_json(evaluation))
    write_text(Path("results/verdict.json"), verdict_json(evaluation))
    write_text(Path("results/findings.json"), findings_json(evaluation))
    write_text(Path("results/summary.md"), summary_page(evaluation))
    folders = {
        "results/tables": {"results.md": results_page(evaluation), **table_files(evaluation)},
        "results/tables/latex": latex_files(evaluation),
        "results/plots": plot_files(evaluation),
    }
    for folder, files in folders.items():
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            write_text(Path(folder, name), text)


if __name__ == "__main__":
    run_stage(main)
