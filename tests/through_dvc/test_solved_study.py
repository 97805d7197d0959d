"""Trees and logistic regression, from `init` to `predict`."""

import pandas as pd
import pytest

from benchmarks.table_quality import losses_on_kept_out_rows
from calibrant.api import load_export
from tests.support.hub import download_or_skip
from tests.support.own_tables import staff
from tests.support.studies import ROOT, StudyFolder, run

NO_TORCH = {"PYTHONPATH": str(ROOT / "tests/support/no_torch")}


def test_a_study_and_an_export_without_torch(tmp_path):
    staff(900).to_csv(tmp_path / "staff.csv", index=False)
    staff(30, seed=1).assign(pay=[1e6, *range(30, 59)]).to_csv(tmp_path / "odd.csv", index=False)
    run(
        "calibrant",
        "init",
        "s",
        "--data",
        "staff.csv",
        "--ood",
        "odd=odd.csv",
        cwd=tmp_path,
        env=NO_TORCH,
    )
    study = StudyFolder(tmp_path / "s")
    with study.params() as params:
        params |= {
            "runs": ["trees", "logistic"],
            "seeds": [0, 1],
            "figures": {"formats": ["png"], "dpi": 50},
        }
        params["evaluate"] = {"detectors": ["knn"], "ensembles": ["trees"]}
    study.run("calibrant", "run", env=NO_TORCH)
    assert not (study.root / "out/predictions/logistic/seed-1").exists()
    assert study.metrics()["logistic"]["nll"] < study.metrics()["constant"]["nll"]
    assert 'id="class-curves"' in (study.root / "results/report.html").read_text()

    promises = "--guarantee", 0.7, "--unfamiliar", 0.05
    study.run("calibrant", "export", "trees+ensemble", "../m", *promises, env=NO_TORCH)
    printed = run(
        "calibrant", "predict", "m", "odd.csv", "--output", "o.csv", cwd=tmp_path, env=NO_TORCH
    )
    assert "1 row is unfamiliar for a wild number in pay" in printed.text
    assert list(pd.read_csv(tmp_path / "o.csv").status == "unfamiliar")[:2] == [True, False]

    study.set("runs", ["vanilla", "trees"])
    refused = study.run("calibrant", "run", env=NO_TORCH, check=False)
    assert "torch" in refused.text
    assert refused.status == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["magic.csv", "bank.csv.gz"])
def test_the_defaults_match_scikit_learn_on_kept_out_rows(reference_data, tmp_path, name):
    rows = pd.read_csv(reference_data / "tables" / name).drop(columns="date", errors="ignore")
    _, losses = losses_on_kept_out_rows(rows, tmp_path)
    assert losses.pop("Calibrant") <= min(losses.values()) + 0.002


@pytest.mark.slow
def test_short_queries_are_classified_and_strange_ones_left_unanswered(reference_data, tmp_path):
    download_or_skip("sentence-transformers/all-MiniLM-L6-v2")
    folder = reference_data / "clinc"
    run("calibrant", "init", "s", "--data", folder / "intents.csv.gz", cwd=tmp_path)
    study = StudyFolder(tmp_path / "s")
    study.run("calibrant", "run")
    study.run("calibrant", "export", "best", "../m", "--guarantee", 0.95, "--unfamiliar", 0.05)
    model, intents = load_export(tmp_path / "m"), pd.read_csv(folder / "intents.csv.gz")
    test = intents[intents.split == "test"]
    assert (model.predict(test.text).labels == test.label).mean() >= 0.945
    assert (~model.predict(pd.read_csv(folder / "out-of-scope.csv.gz").text).abstain).mean() <= 0.16
