import csv
import io
import json
from dataclasses import replace

import pytest

from calibrant.analysis.results import PaperFigures
from calibrant.report.tables.csv_files import table_files
from calibrant.report.tables.headline import headline_json
from calibrant.report.tables.markdown import results_page, summary
from calibrant.report.tables.published import published_tables
from tests.support.saved import DIVERGED, confident, evaluate, model, save_study


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    def seeds(*rights):
        return [right and {**model(2, right), "ood-far": confident(1, 0, 30)} for right in rights]

    runs = {"vanilla": seeds(7, 8, 9), "per=0.5": seeds(6, DIVERGED, 8)}
    return evaluate(save_study(tmp_path_factory.mktemp("saved"), runs, ood=["far"]))


def test_metrics_json_has_the_promised_shape(evaluation):
    metrics = json.loads(headline_json(evaluation))
    assert list(metrics) == ["vanilla", "vanilla+ts", "per", "per+ts"]
    assert list(metrics["vanilla"]) == ["coefficient", "accuracy", "nll", "ece", "augrc", "ood"]
    assert metrics["vanilla"]["accuracy"] == 0.8
    assert metrics["vanilla"]["ood"] == {"far": {"auroc": 1, "aupr": 1, "nbaucc": 0}}
    assert (metrics["per"]["coefficient"], metrics["per"]["diverged_seeds"]) == (0.5, 1)


@pytest.mark.parametrize("render", [summary, results_page])
def test_markdown_shows_the_spread_and_what_diverged(evaluation, render):
    lines = render(evaluation).splitlines()
    assert any(line.startswith("| vanilla ") and "0.800 ± 0.100" in line for line in lines)
    assert any(line.startswith("| per (1 of 3 seeds diverged) ") for line in lines)
    assert any("per=0.5 diverged at seed 1" in line for line in lines)


def test_csv_files_hold_every_metric(evaluation):
    files = {k: list(csv.DictReader(io.StringIO(v))) for k, v in table_files(evaluation).items()}
    vanilla = files["results.csv"][0]
    assert (vanilla["accuracy"], vanilla["accuracy_std"]) == ("0.8", "0.1")
    assert vanilla["ood.far.aupr_chance"] == "0.75"
    assert {"nll", "brier", "ece", "mce", "ecd", "logit_norm"} <= set(vanilla)
    for task in ("misclassification", "ood.far"):
        assert {f"{task}.{name}" for name in ("auroc", "aupr", "fpr95", "nbaucc")} <= set(vanilla)
    assert [line["seed"] for line in files["seeds.csv"] if line["row"] == "per"] == ["0", "2"]
    assert len(files["ood_scores.csv"]) == 4 * 5
    assert [line["selected"] for line in files["selection.csv"]] == ["True"] * 4


def test_a_study_in_which_everything_diverged_still_reports(tmp_path):
    evaluation = evaluate(save_study(tmp_path, {"vanilla": [DIVERGED]}))
    assert json.loads(headline_json(evaluation)) == {}
    assert "vanilla has no row" in results_page(evaluation)
    assert table_files(evaluation)["results.csv"] == "row\n"


def test_the_papers_figures_stand_beside_ours_and_are_marked(evaluation):
    theirs = {"vanilla": {"accuracy": 0.9417, "ood.far.auroc": 0.5}, "absent": {"nll": 1}}
    page = results_page(replace(evaluation, published=PaperFigures("Table 1", theirs)))
    header, _, accuracy, auroc = (
        [cell.strip() for cell in each.split("|")[1:-1]] for each in page.splitlines()[-4:]
    )
    low, high = evaluation.row("vanilla").intervals["accuracy"]
    assert dict(zip(header, accuracy, strict=True)) == {
        "Model": "vanilla",
        "Metric": "Accuracy ↑",
        "Ours": "0.8000",
        "Our 95% interval": f"[{low:.4f}, {high:.4f}]",
        "Paper": "0.9417",
        "Difference": "−0.1417",
        "Paper's figure": "inside",
    }
    assert auroc[-3:] == ["0.5", "+0.5000", "outside"]
    assert "copied from Table 1" in page


def test_a_temperature_from_test_data_is_labelled(tmp_path):
    evaluation = evaluate(save_study(tmp_path, {"vanilla": [model(2)]}), temperature="test_halves")
    assert "+ts_test uses test data" in summary(evaluation)
    assert list(json.loads(headline_json(evaluation))) == ["vanilla", "vanilla+ts_test"]


def test_a_papers_figures_come_with_what_differs(tmp_path):
    setting = {"data": "toy", "train_samples": 40_000, "epochs": 200, "differences": ["no crops"]}
    published = {"source": "A paper", "rows": {"vanilla": {"accuracy": 0.7}}, "setting": setting}
    study = save_study(tmp_path, {"vanilla": [model(2)] * 2})
    (table,) = published_tables(evaluate(study, class_counts=[5000] * 3, published=published))
    assert table.note.endswith(
        "This study differs from the paper: training samples 15,000 against the paper's 40,000; "
        "epochs 30 against the paper's 200; no crops. As in the paper: the data set toy. "
        "With no figure of the paper's to compare, this study has: test samples 10; seeds 2."
    )
