"""What users do with a study, through real DVC."""

import hashlib
import json

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import accuracy_score, log_loss


def test_a_run_ends_with_metrics_tables_figures_and_the_printed_table(finished_study):
    results = finished_study.root / "results"
    names = (
        "class-curves",
        "classes",
        "entropy",
        "forest",
        "reliability",
        "risk-coverage",
        "training",
    )
    expected = {f"{name}.{suffix}" for name in names for suffix in ("png", "pdf")}
    assert {file.name for file in results.glob("figures/*")} == expected
    assert {"results.md", "results.csv"} <= {file.name for file in results.glob("tables/*")}
    page = (results / "report.html").read_text()
    assert finished_study.run("git", "rev-parse", "HEAD~").text.strip() in page
    test_set = (finished_study.root / "data/split/test.npz").read_bytes()
    assert f"test: {hashlib.sha256(test_set).hexdigest()}" in page
    metrics = finished_study.metrics()
    assert list(metrics) == ["vanilla", "vanilla+ts", "per", "per+ts"]

    saved = np.load(finished_study.root / "out/predictions/per=0.1/seed-0/test.npz")
    probabilities = softmax(saved["logits"].astype(float), axis=1)
    accuracy = accuracy_score(saved["labels"], probabilities.argmax(axis=1))
    assert metrics["per"]["accuracy"] == pytest.approx(accuracy, abs=1e-6)
    assert metrics["per"]["nll"] == pytest.approx(
        log_loss(saved["labels"], probabilities), abs=1e-6
    )
    last_stage = (results.parent.parent / "first-run.log").read_text().partition("stage report")[2]
    assert f"{accuracy:.3f}" in next(line for line in last_stage.splitlines() if "| per " in line)


def test_diffs_show_an_edit_and_git_brings_the_old_results_back(study):
    before = study.metrics()
    figure = (study.root / "results/figures/reliability.png").read_bytes()
    study.set("runs", ["vanilla", "per=0.3"])
    study.set("evaluate.ece_bins", 5)
    study.repro()

    params = json.loads(study.run("dvc", "params", "diff", "--json").text)["params.yaml"]
    assert params["evaluate.ece_bins"] == {"old": 15, "new": 5, "diff": -10}
    metrics = json.loads(study.run("dvc", "metrics", "diff", "--json").text)["results/metrics.json"]
    assert (metrics["per.nll"]["old"], metrics["per.coefficient"]["new"]) == (
        before["per"]["nll"],
        0.3,
    )
    assert "vanilla.nll" not in metrics
    plots = json.loads(study.run("dvc", "plots", "diff", "--json").text)
    assert "errors" not in plots
    for (plot,) in plots["data"].values():
        points = plot["content"]["data"]["values"]
        assert {(point["rev"], point["method"]) for point in points} == {
            (rev, method) for rev in ("HEAD", "workspace") for method in ("vanilla", "per")
        }
    assert len(plots["data"]) == 2
    assert "results/summary.md" in study.run("git", "diff", "--name-only").text
    assert "results/verdict.json" in study.run("git", "ls-files").text

    study.commit()
    study.run("git", "checkout", "--quiet", "HEAD~")
    study.run("dvc", "checkout")
    assert study.repro().ran == set()
    assert study.metrics() == before
    assert (study.root / "results/figures/reliability.png").read_bytes() == figure


def test_a_finding_that_flips_shows_in_the_diff_of_the_metrics(study):
    study.set("runs", ["vanilla"])
    study.repro()
    found = json.loads(study.run("dvc", "metrics", "diff", "--json").text)["results/findings.json"]
    assert found["method.per.against_baseline"] == {"old": "too close to call", "new": None}
    assert "too close to call" in study.run("dvc", "metrics", "diff").text


@pytest.mark.slow
def test_an_experiment_sets_runs_from_the_command_line(study):
    done = study.run("dvc", "exp", "run", "-S", 'runs=[vanilla,"l1=0.01,epochs=2"]')
    assert done.trained == {"l1=0.01,epochs=2-0"}
    assert study.metrics()["l1,epochs=2+ts"]["coefficient"] == 0.01
    assert "l1,epochs=2+ts.nll" in study.run("dvc", "exp", "show", "--csv").text


@pytest.mark.slow
def test_an_experiment_in_a_temporary_folder_runs_its_own_code(checkout):
    study = checkout
    study.replace(
        "pipeline/calibrant/methods/per.py",
        "        scale = ",
        "        print('own code')\n        scale = ",
    )
    done = study.run("dvc", "exp", "run", "--temp", "-S", "evaluate.ece_bins=5")
    assert done.trained == {"per=0.1-0"}
    assert "own code" in done.text


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("recipe.epoch", 3, "recipe.epoch: unknown key 'epoch'. Did you mean 'epochs'?"),
        ("runs", ["vanila"], "runs[0]: unknown method 'vanila'. Did you mean 'vanilla'?"),
        ("runs", ["per=-1"], "runs[0]: the coefficient of per is -1"),
        ("runs", ["per=0.1", "per=0.1"], "runs[1]: 'per=0.1' is a duplicate of runs[0]"),
        ("runs", ["vanilla;touch marker"], "runs[0]: 'vanilla;touch marker' holds ';'"),
        ("data.path", "data/sources/digit.yaml", "data.path: 'data/sources/digit.yaml' does not"),
        ("ood.noise.path", "data/nois.parquet", "Did you mean 'data/noise.parquet'?"),
    ],
)
def test_plan_refuses_a_fault_before_any_work_and_nothing_is_lost(study, key, value, words):
    study.set(key, value)
    done = study.repro(check=False)
    assert done.status != 0
    assert words in done.text
    assert done.ran == {"plan"}
    assert study.run("git", "status", "--porcelain").text.split() == ["M", "params.yaml"]
    assert len(list(study.root.glob("out/models/*/*/weights.safetensors"))) == 2


def test_a_corrupt_data_file_is_named_and_mending_it_trains_nothing(study):
    file = study.root / "data/noise.parquet"
    whole = file.read_bytes()
    file.write_bytes(whole[:1000])
    done = study.repro(check=False)
    assert done.status != 0
    assert "error: data/noise.parquet is corrupt" in done.text
    file.write_bytes(whole)
    assert study.repro().ran == set()


@pytest.mark.slow
def test_a_run_that_diverges_says_so_and_the_others_go_on(study):
    before = study.metrics()["vanilla"]
    study.set("runs", ["l2=1e30", "vanilla"])
    done = study.run("calibrant", "run")
    assert "warning: l2=1e30 seed 0 diverged: in epoch 1" in done.text
    assert done.text.count("l2 has no row") == 1
    assert study.metrics() == {"vanilla": before, "vanilla+ts": study.metrics()["vanilla+ts"]}


def test_code_edited_during_training_is_not_recorded(study):
    study.add_method(
        "restless",
        "from calibrant.methods import Part\n"
        "class Restless(Part):\n"
        "    def after_training(self, model, train):\n"
        "        open(__file__, 'a').write('# An edit.')\n",
    )
    study.set("runs", ["restless"])
    done = study.repro(check=False, env={"CALIBRANT_TRIAL": "0"})
    assert "restless.py changed while this stage ran" in done.text
    assert "train@restless" not in (study.root / "dvc.lock").read_text()


@pytest.mark.slow
def test_queued_experiments_train_only_what_they_change_and_can_be_applied(study):
    before = study.metrics()
    study.run("dvc", "exp", "run", "--queue", "--name", "bins", "-S", "evaluate.ece_bins=5")
    study.run("dvc", "exp", "run", "--queue", "--name", "l1", "-S", "runs=[vanilla,'l1=0.01']")
    study.run("dvc", "exp", "run", "--run-all")
    assert study.run("dvc", "queue", "status").text.count("Success") == 2
    assert study.run("dvc", "queue", "logs", "bins").trained == set()
    assert study.run("dvc", "queue", "logs", "l1").trained == {"l1=0.01-0"}
    assert study.metrics() == before
    study.run("dvc", "exp", "apply", "l1")
    assert study.metrics()["l1"]["coefficient"] == 0.01
    assert study.metrics()["vanilla"]["nll"] == before["vanilla"]["nll"]
    assert not any(name.startswith(("train", "predict")) for name in study.repro().ran)
